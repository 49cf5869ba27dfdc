from tsloom.models.blueprint import Blueprint

BLUEPRINTS: dict[str, Blueprint] = {}
