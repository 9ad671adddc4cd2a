"""Files that users of other simulators have reported, from RAW and DYR to a trace, against models integrated here.

A 200 MVA unit at bus 1 makes 160 MW. It feeds a resistive load there, and an infinite bus over two lines.
"""

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.signal import tf2ss

from dsa.grids.events import BranchTrip, Case, Contingency
from dsa.grids.grid import LoadModel
from dsa.grids.load import load_grid
from dsa.grids.powerflow.solve import solve_base
from dsa.sim.engine import SimulationSettings, open_engine

RAW_V35 = """\
@!IC,SBASE,REV,XFRRAT,NXFRAT,BASFRQ
0, 100.0, 35, 0, 0, 60.0
one unit and an infinite bus

0 / END OF SYSTEM-WIDE DATA, BEGIN BUS DATA
1,'PLANT',230.0,2,1,1,1,1.0,{angle_deg:.4f}
2,'SYSTEM',230.0,3,1,1,1,1.0,0.0
0 / END OF BUS DATA, BEGIN LOAD DATA
1,'1',1,1,1,{load_mw},0.0,0.0,0.0,0.0,0.0,1,1
0 / END OF LOAD DATA, BEGIN FIXED SHUNT DATA
0 / END OF FIXED SHUNT DATA, BEGIN GENERATOR DATA
1,'1',160.0,0.0,999.0,-999.0,1.0,0,0,200.0,0.0,0.25,0.0,0.0,1.0,1,100.0,200.0,0.0,0,1,1.0
2,'1',0.0,0.0,999.0,-999.0,1.0,0,0,100.0,0.0,0.00001,0.0,0.0,1.0,1,100.0,999.0,-999.0,0,1,1.0
0 / END OF GENERATOR DATA, BEGIN BRANCH DATA
1,2,'1',0.0,0.35,0.0,'',0,0,0,0,0,0,0,0,0,0,0,0,0.0,0.0,0.0,0.0,1,1,0.0,1,1.0
1,2,'2',0.0,0.35,0.0,'',0,0,0,0,0,0,0,0,0,0,0,0,0.0,0.0,0.0,0.0,1,1,0.0,1,1.0
0 / END OF BRANCH DATA, BEGIN SYSTEM SWITCHING DEVICE DATA
Q
"""
POWER, LINE_X, STATOR_X = 0.8, 0.7, 0.25  # on the unit's rating, as is all below
pytestmark = pytest.mark.parametrize("engine", ["batch", "andes"])


def start(load):
    """The terminal voltage and the stator current."""
    voltage = np.exp(1j * np.arcsin((POWER - load) * LINE_X / 2))
    return voltage, load * voltage + (voltage - 1) / (0.5j * LINE_X)


def run(folder, engine, load, records, opened, seconds):
    raw, dyr = folder / "unit.raw", folder / "unit.dyr"
    raw.write_text(RAW_V35.format(load_mw=200 * load, angle_deg=np.angle(start(load)[0], deg=True)))
    dyr.write_text(f"2 'GENCLS' 1 0 0 /\n{records}")
    grid = load_grid(raw, dyr, load_model=LoadModel(current=0))  # the closed form takes an impedance load
    case = Case(solve_base(grid), Contingency("opening", tuple(BranchTrip(line, 0.0) for line in opened)))
    settings = SimulationSettings(engine=engine, duration_s=seconds, traces=True)
    results = open_engine(grid, engine).run([case], settings)
    assert results.status[0] == "stable", results.reason[0]
    return results.traces[0]


def integrate(rates, state, time_s):
    return solve_ivp(rates, (0, time_s.max()), state, t_eval=time_s, rtol=1e-8, atol=1e-10).y


def test_a_dyr_whose_only_governor_is_one_hygov(tmp_path, engine):
    """Both lines open, and the unit is left with seven eighths of its load."""
    records = "1 'GENCLS' 1 4 0 /\n1 'HYGOV' 1 0.05 0.4 6 0.06 0.4 0.15 1 0 1.4 1.2 0.4 0.08 /\n"
    trace = run(tmp_path, engine, 0.7, records, opened=(0, 1), seconds=6)

    voltage, current = start(0.7)
    islanded = 0.7 * abs((voltage + 1j * STATOR_X * current) / (1 + 0.7j * STATOR_X)) ** 2
    gate0 = POWER / 1.2 + 0.08

    def rates(_, state):
        slip, error, integral, gate, flow = state
        desired, head = integral + error / 0.4, (flow / gate) ** 2
        mechanical = 1.2 * head * (flow - 0.08) - 0.4 * gate * slip
        sensed = (0.05 * (gate0 - desired) - slip - error) / 0.06
        return [
            (mechanical - islanded) / 8,
            sensed,
            error / (0.4 * 6),
            (desired - gate) / 0.4,
            (1 - head) / 1.4,
        ]

    slip = integrate(rates, [0, 0, gate0, gate0, gate0], trace.time_s)[0]
    assert slip.max() == pytest.approx(0.0335, abs=1e-4)
    assert trace["speed_pu:1:1"].to_numpy() == pytest.approx(1 + slip, abs=2e-5)


def test_a_v35_raw_with_a_pss2a_record(tmp_path, engine):
    """One line opens. The fast exciter makes the swings grow, and the stabiliser damps them."""
    records = """1 'GENROU' 1 6.5 0.04 0.7 0.06 4 0 1.85 1.75 0.31 0.52 0.25 0.16 0 0 /
        1 'SEXS' 1 1 1 200 0.05 -20 20 /
        1 'PSS2A' 1 1 0 3 0 5 1 2 2 0 2 0 2 0.25 1 0.5 0.1 10 0.2 0.04 0.15 0.03 0.05 -0.05 /
    """
    trace = run(tmp_path, engine, 0.0, records, opened=(0,), seconds=5)
    stabilised, bare = (rotor_angle_deg(gain, trace.time_s) for gain in (10, 0))
    assert np.ptp(bare[-120:]) > 30 > 3 > np.ptp(stabilised[-120:])
    assert trace["angle_deg:1:1"].to_numpy() == pytest.approx(stabilised, abs=0.2)


def rotor_angle_deg(ks1, time_s):
    """A round-rotor machine as in Sauer and Pai, with a static exciter and PSS2A's transfer functions."""
    xd, xq, xd1, xq1, x2, xl = 1.85, 1.75, 0.31, 0.52, STATOR_X, 0.16
    voltage, current = start(0)
    delta = np.angle(voltage + 1j * xq * current)
    v, i = (1j * np.exp(-1j * delta) * phasor for phasor in (voltage, current))
    eq, ed, field0 = v.imag + xd1 * i.real, (xq - xq1) * i.imag, v.imag + xd * i.real
    machine = [delta, 0, eq, eq - (xd1 - xl) * i.real, ed, ed + (xq1 - xl) * i.imag, field0]

    s = np.poly1d([1, 0])
    ramp, lags = 1 + 0.5 * s, (1 + 0.1 * s) ** 5
    lead, lag = (1 + 0.2 * s) * (1 + 0.15 * s), (1 + 0.04 * s) * (1 + 0.03 * s)
    below = (lag * lags * (1 + 2 * s) ** 2).coeffs
    paths = [lead * ramp * 4 * s**2, lead * (ramp - lags) * 0.25 * 2 * s]
    a, b, *_ = tf2ss([1], below)
    weights = [np.pad(path.coeffs, (len(a) - len(path.coeffs), 0)) / below[0] * ks1 for path in paths]

    def rates(_, state):
        delta, slip, eq, damper_d, ed, damper_q, field = state[:7]
        filters = state[7:].reshape(2, -1)
        kd, kq = (x2 - xl) / (xd1 - xl), (x2 - xl) / (xq1 - xl)
        inner = complex(kq * ed + (1 - kq) * damper_q, kd * eq + (1 - kd) * damper_d)
        i = (inner - 1j * np.exp(-1j * delta)) / (1j * (x2 + LINE_X))
        power = (inner * i.conjugate()).real
        push_d, push_q = eq - damper_d - (xd1 - xl) * i.real, ed - damper_q + (xq1 - xl) * i.imag
        signal = np.clip(np.vdot(weights, filters), -0.05, 0.05)
        return [
            120 * np.pi * slip,
            (POWER / (1 + slip) - power) / 8,
            (field - eq - (xd - xd1) * (i.real + (1 - kd) / (xd1 - xl) * push_d)) / 6.5,
            push_d / 0.04,
            (-ed + (xq - xq1) * (i.imag - (1 - kq) / (xq1 - xl) * push_q)) / 0.7,
            push_q / 0.06,
            (field0 + 200 * (1 - abs(inner - 1j * x2 * i) + signal) - field) / 0.05,
            *(filters @ a.T + np.outer([slip, power - POWER], b)).ravel(),
        ]

    return np.degrees(integrate(rates, [*machine, *np.zeros(2 * len(a))], time_s)[0])
