"""Which of a card's interfaces answer, and at what address."""

import asyncio
from collections.abc import Callable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from registry.cards import candidates, repair_problem
from registry.crawler.answers import Answer
from registry.crawler.door import Door
from registry.crawler.probes import probe
from registry.policy import Reach
from registry.schemas import Endpoint, ProbeMode, Problem


class Plan(Struct, frozen=True):
    """All that decides what is probed, and how."""

    interfaces: tuple[Endpoint, ...]
    served_from: str
    pin_origin: bool
    reach: Reach
    mode: ProbeMode
    relied_on: frozenset[str]  # the bindings that answered last time, or else all. The others get no second try
    second_try: bool


class Survey(Struct, frozen=True):
    endpoints: tuple[Endpoint, ...]  # those that answer
    problems: tuple[Problem, ...]
    reason: str | None
    guarded: bool
    silent: bool
    retry_after: float


class _Trial(Struct, frozen=True):
    advertised: Endpoint
    used: Endpoint
    answer: Answer
    works: bool

    @property
    def may_pass(self) -> bool:
        return self.answer.kind in ("silent", "broken")

    @property
    def sentence(self) -> str:
        return f"The endpoint {self.used.url} {self.answer.message}."


async def survey(door: Door, plan: Plan, on_first_try: Callable[[bool], None] = lambda silent: None) -> Survey:
    """Probe every interface. `on_first_try` hears at once whether the first try met only silence."""
    trials = await _try_all(door, plan, plan.interfaces)
    on_first_try(_all_silent(trials, plan))
    if plan.second_try and (again := [it.advertised for it in _relied_on(trials, plan) if it.may_pass]):
        retried = {trial.advertised: trial for trial in await _try_all(door, plan, again)}
        trials = [retried.get(trial.advertised, trial) for trial in trials]
    working = [trial for trial in trials if trial.works]
    guarded = bool(working) and working[0].answer.kind == "guarded"
    reason = None if working else trials[0].sentence
    if guarded:
        reason = f"{working[0].sentence} It is guarded, so a gateway may be the one answering."
    return Survey(
        endpoints=tuple(dict.fromkeys(trial.used for trial in working)),
        problems=tuple(dict.fromkeys(problem for trial in trials for problem in _problems(trial, plan, bool(working)))),
        reason=reason,
        guarded=guarded,
        silent=_all_silent(trials, plan),
        retry_after=max(trial.answer.retry_after for trial in trials),
    )


async def _try_all(door: Door, plan: Plan, interfaces: Sequence[Endpoint]) -> list[_Trial]:
    if len(interfaces) == 1:  # most agents: spare them a task
        return [await _try(door, plan, interfaces[0])]
    return await asyncio.gather(*(_try(door, plan, interface) for interface in interfaces))


async def _try(door: Door, plan: Plan, interface: Endpoint) -> _Trial:
    failures = []
    for candidate in candidates(interface, plan.served_from, pin_origin=plan.pin_origin):
        answer, used = await probe(door, candidate, plan.reach)
        works = answer.kind in ("agent", "guarded") or (answer.kind == "no_method" and plan.mode == "reachable")
        trial = _Trial(interface, used, answer, works)
        if works:
            return trial
        failures.append(trial)
    if failures:
        return max(failures, key=lambda trial: trial.may_pass)  # so that the interface gets its second try
    unusable = Endpoint("that the card names", interface.binding, interface.protocol_version)  # it may hold a password
    return _Trial(interface, unusable, Answer("not_allowed", "is no usable address. Give an http(s) URL"), False)


def _problems(trial: _Trial, plan: Plan, agent_is_live: bool) -> list[Problem]:
    if not trial.works:
        code = "address_not_allowed" if trial.answer.kind == "not_allowed" else "endpoint_down"
        return [Problem("warning" if agent_is_live else "error", code, "supportedInterfaces", trial.sentence)]
    # A pinned origin is what the owner asked for, and no fault.
    advertised = replace(trial.advertised, url=trial.used.url) if plan.pin_origin else trial.advertised
    return [repair] if (repair := repair_problem(advertised, trial.used)) else []


def _relied_on(trials: list[_Trial], plan: Plan) -> list[_Trial]:
    return [trial for trial in trials if trial.advertised.binding in plan.relied_on] or trials


def _all_silent(trials: list[_Trial], plan: Plan) -> bool:
    silent = all(trial.answer.kind == "silent" for trial in _relied_on(trials, plan))
    return silent and not any(trial.works for trial in trials)
