# An incremental configuration leaves the caller's handlers alone.
version: 1
incremental: true
loggers:
  kedro: {level: CRITICAL}
