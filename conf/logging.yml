# Progress goes to standard output, so that standard error holds a user's mistake and nothing else.
version: 1
disable_existing_loggers: false
formatters:
  plain: {format: "%(asctime)s %(message)s", datefmt: "%H:%M:%S"}
handlers:
  console: {class: logging.StreamHandler, formatter: plain, stream: "ext://sys.stdout"}
loggers:
  crosshunt: {level: INFO}
  kedro: {level: ERROR}
  kedro.pipeline.node: {level: CRITICAL}  # it would repeat the error that ends the run
root: {level: WARNING, handlers: [console]}
