"""What a DYR record of an unknown model belongs to. A load and a unit may share an id, so its name must tell."""

import re
from itertools import chain

from dsa.grids.readers.case_file import CaseFile, Gap, Load
from dsa.grids.readers.psse.text import label, number

# A load model's name ends in what its first value counts: a bus, an owner, a zone, an area, or nothing for all loads.
_LOAD_MODEL = re.compile(r"(?!GEN)\w{4,}(BL|OW|ZN|AR|AL)(U\d)?")
_USER_LOAD_SCOPES = {1: "BL", 2: "OW", 3: "ZN", 4: "AR", 5: "AL"}  # by the value IT of a USRLOD record
_NETWORK_MODEL = re.compile(
    r"USR(BUS|BRN|REL|SWS|DCL|FCT|AUX|MSC)"  # user models
    r"|(VTG|FRQ)\w+|(DISTR|DPDTR|CIROS|SCGAP|SLLP|SLNOS|SLYPN|RXR|TIOCR|OLTC|OLPS)\d\w*"  # relays and tap changers
    r"|(CSSCS|SWSHN|CHSVC|SVSMO|ABBSVC)\w*"  # switched shunts
)


def is_network_model(model: str) -> bool:
    return bool(_NETWORK_MODEL.fullmatch(model))


def load_scope(values: list[str]) -> str | None:
    """BL, OW, ZN, AR or AL for the record of a load model, and None for any other."""
    if label(values[1]) == "USRLOD":
        return _USER_LOAD_SCOPES.get(int(number("".join(values[5:6])) or 1), "BL")
    found = _LOAD_MODEL.fullmatch(label(values[1]))
    return found[1] if found else None


def load_model_gap(case: CaseFile, model: str, scope: str, where: int | None, load_id: str) -> Gap:
    """With the MW of the running loads that the record covers. The id * stands for all."""

    def is_covered(load: Load) -> bool:
        own = {"BL": load.bus, "OW": load.owner, "ZN": load.zone, "AR": load.area, "AL": where}[scope]
        return own == where and load_id in ("*", load.id) and not case.buses[load.bus].isolated

    loads = list(filter(is_covered, case.loads.get(where or 0, []) if scope == "BL" else chain(*case.loads.values())))
    buses = (where,) if scope == "BL" and where is not None else tuple(load.bus for load in loads)
    return Gap("unknown-models", model, buses, sum(load.mw for load in loads))
