# The face setting of RoyChowdhury et al. (CVPR 2019), with their best label smoothing.
# It needs a face detector that can be trained, such as a Faster R-CNN of your own. faces.yaml needs none.
# sightloop replay recordings/ --config configs/paper-faces.yaml --base faces.pth --source wider/labels.json --run runs/paper

classes: [face]
method: finetune
labels: hp
threshold: 0.5
soft_labels: smooth
softness: 0.7
