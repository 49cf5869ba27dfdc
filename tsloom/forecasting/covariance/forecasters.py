from tsloom.forecasting.stored import NetworkForecaster

FORECASTERS: dict[str, type[NetworkForecaster]] = {}
