"""Each architecture's network."""

from tsloom.models.covariance.baselines import LSTM, VNN, VNNLSTM, TemporalPCA
from tsloom.models.covariance.stvnn import STVNN, PathSTVNN, SingleFilter
from tsloom.models.network import BaseNetwork

NETWORKS: dict[str, type[BaseNetwork]] = {
    "stvnn": STVNN,
    "stvnn_path": PathSTVNN,
    "stvf": SingleFilter,
    "vnn": VNN,
    "vnn_lstm": VNNLSTM,
    "lstm": LSTM,
    "tpca": TemporalPCA,
}
