# For `kedro run`: one line for each node. Set `kedro` and `kedro.io` to INFO to see every load and save.
version: 1
disable_existing_loggers: false

handlers:
  console:
    class: kedro.logging.RichHandler
    markup: false  # table names are text
    show_path: false

loggers:
  kedro: {level: WARNING}
  kedro.io: {level: ERROR}
  tablekin: {level: INFO}

root:
  handlers: [console]
