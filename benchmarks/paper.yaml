method: finetune
threshold: 0.8
effort: 0.15
