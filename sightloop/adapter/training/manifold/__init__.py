"""Adapting with no pretrained weights, after Htike and Hogg (ICCVG 2014)."""
