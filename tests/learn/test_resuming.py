import shutil

import pytest

from dsa.data.storage import MANIFEST, Folder
from dsa.errors import InputError
from dsa.workflows.bank import POOLED, Bank, build_bank
from dsa.workflows.compute import Compute
from tests.learn.conftest import SMALL


@pytest.fixture
def folder(bank, tmp_path):
    return Folder(shutil.copytree(str(bank.folder), tmp_path / "bank"))


@pytest.mark.parametrize("name", ["ieee9", POOLED])
def test_a_deleted_source_model_is_refused_and_then_made_again(bank, folder, name):
    shutil.rmtree(f"{folder}/sources/{name}/model")
    with pytest.raises(InputError, match=f"{name}/model is gone"):
        Bank(folder)
    assert build_bank(folder, SMALL, 0, Compute()).source(name).model().digest == bank.source(name).model().digest


def test_a_bank_of_another_version_opens_and_is_not_added_to(folder):
    folder.write_json(MANIFEST, folder.read_json(MANIFEST) | {"code": "older"})
    assert len(build_bank(folder, SMALL, 0, Compute()).sources) == 6
    folder.delete("sources/ieee9/source.json")
    with pytest.raises(InputError, match="another version of gridsa"):
        build_bank(folder, SMALL, 0, Compute())
