"""`train` and `pretrain`, and the loop behind them."""
