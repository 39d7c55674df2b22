method: finetune
threshold: 0.8
