# Every parameter has its default in the code; docs/pipelines.md lists them.
# Put your own values in conf/local/parameters.yml, which git ignores, for example:
#
#   source: exports/            # none: the demo
#   output: synthetic/          # none: a new version in the workspace
#   training: {effort: draft}
#   sampling: {scale: 2}

workspace: null  # the project's data/ folder
