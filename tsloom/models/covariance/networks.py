from tsloom.models.network import BaseNetwork

NETWORKS: dict[str, type[BaseNetwork]] = {}
