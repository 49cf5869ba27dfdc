from tsloom_pipeline.builders import Builder

BUILDERS: dict[str, Builder] = {}
