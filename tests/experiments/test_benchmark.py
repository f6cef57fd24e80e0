import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

from dman_tf.models.pair_model import TableSizes
from experiments.speed.measure import measure
from experiments.speed.report import Report
from experiments.speed.stock_keras import StockDMAN
from tests.dman_tf.tiny import STEADY, padded, random_pairs, scrambled


@pytest.mark.filterwarnings("ignore:.*does not support masking")
def test_the_baseline_computes_the_same_function():
    ours, stock = scrambled(), StockDMAN(STEADY, TableSizes.of(STEADY, None))
    inputs = padded(random_pairs(4))
    stock(inputs)
    for name in ("glove", "pos", "ner", "local", "classifier", "encoder", "encoding", "modeling"):
        getattr(stock, name).set_weights(getattr(ours, name).get_weights())
    table, kernel, bias = ours.chars.get_weights()
    stock.characters.set_weights([table])
    stock.convolution.set_weights([kernel.reshape(stock.convolution.kernel.shape), bias])
    v_p, v_u, v_pu, v_r = np.split(ours.attention.v1.numpy(), [8, 16, 24])
    stock.v_pu.assign(v_pu)
    layers = (stock.v_p, stock.v_u, stock.v_r, stock.v2, stock.v3)
    for layer, vector in zip(layers, (v_p, v_u, v_r, *ours.pooling.get_weights()), strict=True):
        layer.kernel.assign(vector.reshape(-1, 1))
    assert_allclose(stock(inputs), ours.logits(inputs, False), atol=1e-5)


def test_a_command_is_measured_to_its_end_or_its_cue_and_a_failure_is_no_figure():
    assert measure(sys.executable, "-c", "print(1); print(2.5)").last_line == "2.5"
    waiting = "import sys, time; print('cue', file=sys.stderr); time.sleep(600); print('late')"
    assert measure(sys.executable, "-c", waiting, until="cue").last_line == ""
    with pytest.raises(RuntimeError, match="broken"):
        measure(sys.executable, "-c", "import sys; sys.exit('broken')")


def test_the_report_gives_medians():
    report = Report()
    for rate in (1, 9, 2):
        report.add("stage", rate=rate)
    assert report.medians() == {"stage": {"rate": 2}}
