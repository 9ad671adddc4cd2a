"""The load model's options, and how it splits a file's loads."""

from dataclasses import replace

import pytest
from pytest import approx

from dsa.grids.grid import LoadModel
from dsa.grids.load import load_grid, read_network
from dsa.grids.load_split import LoadSplit
from tests.readers.cases import raw_text


@pytest.mark.parametrize(
    ("given", "shares"),
    [
        ({}, (1, 0, 0, 0)),
        (dict.fromkeys(LoadModel.model_fields), (1, 0, 0, 0)),
        ({"current": 0}, (0, 0, 0, 0)),
        ({"current": 1}, (1, 0, 1, 0)),
        ({"current": None, "power": 0.3}, (0, 0.3, 0, 0.3)),
        ({"power": 1, "current_q": 0.5}, (0, 1, 0.5, 0)),
        ({"power_q": 0.2}, (1, 0, 0, 0.2)),
        ({"current": 0, "power": 0, "cutover_pu": 0.7}, (0, 0, 0, 0)),
    ],
)
def test_shares_are_resolved_and_survive_a_dump(given, shares):
    model = LoadModel(**given)
    assert (model.current, model.power, model.current_q, model.power_q) == shares
    assert LoadModel.model_validate(model.model_dump()) == model
    assert LoadModel.model_validate_json(model.model_dump_json()) == model


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"current": 0.6, "power": 0.5}, "shares of P .* more than 1"),
        ({"current_q": 0.6, "power_q": 0.5}, "shares of Q .* more than 1"),
        ({"power": -0.1}, "greater than or equal to 0"),
        ({"current_q": float("nan")}, "finite"),
    ],
)
def test_impossible_shares_are_refused(given, cause):
    with pytest.raises(ValueError, match=cause):
        LoadModel(**given)


def test_a_load_model_in_words():
    assert str(LoadModel()) == "P: 100% current; Q: 100% admittance"
    assert str(LoadModel(current=0.7, power=0.3, current_q=0.25)) == (
        "P: 30% power, 70% current; Q: 25% current, 75% admittance; power fades below 0.7 pu"
    )


def test_impedance_loads_keep_the_digest_that_stored_models_know():
    assert load_grid("ieee39", load_model=LoadModel(current=0)).digest == "0820c0761492be47"
    models = [LoadModel(current=0), LoadModel(), LoadModel(current=1), LoadModel(current=0, current_q=1)]
    assert len({load_grid("ieee9", load_model=model).digest for model in models}) == len(models)


@pytest.fixture
def mixed(tmp_path):
    """Bus 3, at 0.95 pu, has all three parts. Bus 4 has constant power only."""
    (tmp_path / "case.raw").write_text(raw_text(load=["3,'1',1,1,1,10,5,20,8,40,-10,1,1", "4,'1',1,1,1,10,5"]))
    return read_network(tmp_path / "case.raw")


@pytest.mark.parametrize("scale", [1, 0.8])
def test_only_the_constant_power_part_of_a_file_is_converted(mixed, scale):
    parts = LoadSplit(replace(mixed, load_model=LoadModel(current=0.5, power=0.2))).parts(scale * mixed.buses.load)
    assert (parts["pI"] + 1j * parts["qI"]) / scale == approx([0.05 + 0.025j + (0.2 + 0.08j) * 0.95, 0.05 + 0.025j])
    assert (parts["pP"] + 1j * parts["qP"]) / scale == approx([0.02 + 0.01j] * 2)


def test_a_files_own_current_part_outlasts_impedance_loads(mixed):
    split = LoadSplit(replace(mixed, load_model=LoadModel(current=0)))
    assert split.buses.tolist() == [2]
    assert split.parts(mixed.buses.load) == {"pI": approx([0.2 * 0.95]), "qI": approx([0.08 * 0.95])}
    assert mixed.digest != replace(mixed, load_parts={}).digest
