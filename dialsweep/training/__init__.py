"""One loop for pretraining and fine-tuning. It yields what happens, and knows of no tuner."""
