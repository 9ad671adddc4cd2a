"""What a model does and when not to trust it, in words."""

from dsa.grids.mix import AnyMix, EventKind, FieldMix
from dsa.grids.sampling.domain import Domain, mix_of
from dsa.learn.card import Card
from dsa.learn.core.coverage import Coverage
from dsa.learn.model import Model
from dsa.learn.tasks import PRE_FAULT
from dsa.pmu.window import seconds_in
from dsa.report.figures import kind_name, listed, says_stable, unshown_kinds
from dsa.sim.settings import run_length

Fact = tuple[str, str]  # a heading and its text

EVENTS = {
    EventKind.NORMAL_CLEARING: "a line fault that is cleared normally",
    EventKind.LONG_FAULT: "a three-phase line fault, cleared by tripping the line",
    EventKind.STUCK_BREAKER: "a ground fault with a stuck breaker",
    EventKind.TWO_LINES: "a fault that trips two lines",
    EventKind.BUS_OR_TRANSFORMER: "a bus or transformer fault",
    EventKind.LOSS_OF_SUPPLY: "the loss of a unit, a plant or a block of load",
    EventKind.THREE_LINES: "a fault that trips three lines",
    EventKind.RECLOSING: "reclosing onto a fault",
    EventKind.UNCLEARED: "a fault that is not cleared",
}


def purpose(model: Model) -> str:
    card = model.card
    grids = listed(list(dict.fromkeys(card.coverage.grids)))
    if card.task is PRE_FAULT:
        return (
            f"From a power flow alone, this model says whether an operating point of {grids} is secure. "
            '"Stable" stands for secure, and "unstable" for not secure.'
        )
    return f"From PMU measurements of an event on {grids}, this model says whether the machines will keep synchronism."


def what_it_does(model: Model) -> list[Fact]:
    card, covered = model.card, model.card.coverage
    if card.task is PRE_FAULT:
        return [
            ("Events", f"{_events(covered)}."),
            ("Criteria", " ".join(card.meaning)),
            ("It judges", "Before any event."),
        ]
    buses = f"At {len(covered.pmu_buses):,} buses" if covered.pmu_buses else "At the measured buses of each case"
    first_s, last_s = seconds_in(model.looks[0]), seconds_in(model.looks[-1])
    when = f"Once, {first_s:.2g} s after its PMUs notice the event."
    if len(model.looks) > 1:
        when = (
            f"{len(model.looks)} times, from {first_s:.2g} s to {last_s:.2g} s after its PMUs notice the event. "
            'An alarm stands once it is raised, and a "stable" can be withdrawn.'
        )
    return [("Events", f"{_events(covered)}."), ("PMUs", f"{buses}: {card.conditions}."), ("It judges", when)]


def limits(card: Card) -> list[Fact]:
    """When not to trust it, apart from the stand-ins and warnings of its grid."""
    covered, prefault = card.coverage, card.task is PRE_FAULT
    loads = f"It learnt with {covered.load_model}." if covered.load_model else "Its load model was not recorded."
    found = [
        ("Other events", _other_events(covered, prefault)),
        ("Events that are seldom unstable", _seldom_unstable(card)),
        ("Worse PMUs", "" if prefault else _worse_pmus(card)),
        ("Other operating points", _operating_points(covered)),
        ("Errors in the grid's model", _model_errors(covered, prefault)),
        ("Loads that behave otherwise", f"{loads} Other loads can change the outcome."),
        ("Anything but rotor angles", "" if prefault else _angles_only(covered)),
    ]
    return [(heading, text) for heading, text in found if text]


def _events(covered: Coverage) -> str:
    if covered.kinds and covered.mix:
        text = "; ".join(_event(EventKind(kind), mix_of(covered.mix)) for kind in covered.kinds)
    else:
        text = covered.events
    return text[0].upper() + text[1:]


def _event(kind: EventKind, mix: AnyMix) -> str:
    shortest_s, longest_s = mix.clearing_time_s
    return EVENTS[kind] + (f" after {shortest_s:g}–{longest_s:g} s" if kind == EventKind.LONG_FAULT else "")


def _other_events(covered: Coverage, prefault: bool) -> str:
    if prefault:
        return "It says nothing of a contingency that is not on its list."
    text = "The bound holds only for the events above"
    # Where it learnt long faults, those that are cleared normally are among them.
    others = [EVENTS[kind] for kind in EventKind if kind not in (*covered.kinds, EventKind.NORMAL_CLEARING)]
    if covered.kinds and others:
        text += f". It does not hold for: {'; '.join(others)}"
    return f'{text}. It doubts what it notices to be unfamiliar, but may still say "stable".'


def _seldom_unstable(card: Card) -> str:
    if not (card.calibration and says_stable(card)):
        return ""
    names = [kind_name(name) for name in unshown_kinds(card.calibration)]
    if not names:
        return ""
    return (
        f"The bound is not shown for {listed(names)}: calibration met fewer than the "
        f"{card.calibration.risk.unstable_needed:,} unstable cases that a kind needs. Their counts are below."
    )


def _worse_pmus(card: Card) -> str:
    return (
        f"The bound holds for {card.conditions}, and for no slower, noisier or fewer ones. Where it can tell that they "
        'are worse, it does not say "stable". `dsa adapt` makes a model for them. '
        "It may not notice swapped channels or a shifted phase, and is less sure when neighbouring PMUs fall silent."
    )


def _operating_points(covered: Coverage) -> str:
    changed = "After a change of equipment or topology, run `dsa adapt`."
    if covered.mix is None:
        return f"It knows only those of its dataset. {changed}"
    mix = mix_of(covered.mix)
    known = []
    if not (isinstance(mix, Domain) and mix.load_follows):
        known.append(f"a total load of {mix.load_scale[0]:.0%} to {mix.load_scale[1]:.0%} of the file's")
    known.append(f"dispatch that varies by about {mix.dispatch_spread:.0%}")
    if isinstance(mix, Domain) and mix.renewable_output:
        known.append(f"wind and solar at {mix.renewable_output[0]:.0%} to {mix.renewable_output[1]:.0%} of capacity")
    if isinstance(mix, FieldMix) and mix.transfer_share:
        known.append("some heavy transfers between areas")
    if isinstance(mix, Domain) and mix.outages:
        known.append(f"{', '.join(mix.outages)} out of service throughout")
    known.append("a few random outages" if mix.lines_out_share or mix.units_off_share else "no random outages")
    return f"It learnt from {listed(known)}. {changed}"


def _model_errors(covered: Coverage, prefault: bool) -> str:
    if covered.mix is None:
        return "It is only as right as its dataset's labels."
    mix, start = mix_of(covered.mix), "It was trained and tested on simulations"
    if prefault or not isinstance(mix, FieldMix):  # a sweep of contingencies draws no errors
        return f"{start} that take the grid's data as exact. Any error in those data is outside the bound."
    return (
        f"{start} whose inertias differ from the file's by up to {mix.inertia_error:.0%}, exciter and governor gains "
        f"by {mix.gain_error:.0%}, and the loads' share of constant current by {100 * mix.load_error:.0f} points. "
        "Larger errors, and equipment that the file lacks, are outside the bound."
    )


def _angles_only(covered: Coverage) -> str:
    return (
        f'"Stable" means that no two rotors of one island come {covered.angle_limit_deg:g}° apart in the run '
        f"({run_length(covered.duration_s)}). It says nothing of voltage, frequency, damping or lost supply, "
        "so an event that cuts a plant off can be stable."
    )
