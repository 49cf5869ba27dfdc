from tsloom.evaluation.view import View

VIEWS: dict[str, View] = {}
