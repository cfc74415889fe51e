"""The command `check`: what a registry would make of a card or an agent, with no registry."""

import sys
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

import click

from registry.cli.call_settings import read_samples
from registry.cli.credentials import read_secret
from registry.cli.display import print_problems, print_samples
from registry.cli.options import command, json_option, option, pairs
from registry.cli.settings import CARD_LIMITS, in_sections, settings_options, to_settings
from registry.cli.terminal import count, line, output, progress, style
from registry.protocol.errors import InvalidRequest
from registry.protocol.samples import Sample
from registry.protocol.schemas import Report
from registry.settings import Settings

_SCHEDULING = {"crawler", "check_interval", "check_rate", "checks_per_host"}


@command()
@click.argument("subject", metavar="FILE_OR_URL", type=click.Path(readable=False, allow_dash=True))
@option("--strict", is_flag=True, help="Exit 1 for warnings too.")
@option(
    "--samples",
    scoped=True,
    metavar="FILE",
    callback=read_samples,
    help="A YAML or JSON list of messages to send to the URL, with what each answer must hold.",
)
@option(
    "--header",
    "headers",
    scoped=True,
    multiple=True,
    metavar="NAME=SOURCE",
    callback=pairs,
    help="A header for the samples, from env:VARIABLE or file:PATH. Repeats.",
)
@option(
    "--pin-origin/--no-pin-origin",
    scoped=True,
    default=None,
    help="Use the endpoint at URL's origin, whatever host the card names. With --samples, that is the default.",
)
@json_option("Print the report as JSON, with the card as a registry would serve it.")
@settings_options(in_sections("Crawler") - _SCHEDULING | {"call_timeout"}, section="For a URL")
@settings_options(CARD_LIMITS)
def check(
    subject: str,
    strict: bool,
    samples: tuple[Sample, ...] | None,
    headers: dict[str, str],
    pin_origin: bool | None,
    **given: Any,
) -> None:
    """Explain what is wrong with a card or an agent.

    It needs no registry. A file is an A2A card in JSON, or a script's card in YAML; - is JSON on standard input.
    For a URL it finds the card and probes the endpoint. Exits 1 on any error, an endpoint that is down included,
    and unless every sample passes.

    \b
    Examples:
      agent-registry check agent-card.json --strict
      agent-registry check http://127.0.0.1:9001
      agent-registry check http://127.0.0.1:9001 --samples samples.yaml
      agent-registry check http://10.20.0.7:9001 --allow-network 10.20.0.0/16
    """
    settings = to_settings(given)
    is_url = "://" in subject
    if samples is not None and not (is_url and samples):
        raise click.UsageError("--samples needs a file with at least one sample, and a URL to send them to.")
    headers = {name: read_secret(source, "--header", name) for name, source in headers.items()}
    if pin_origin is None:
        # A new release's card often names the address where the old release still answers, which would get the samples.
        pin_origin = bool(samples)
    report = (
        _check_url(subject, settings, samples or (), headers, pin_origin) if is_url else _check_file(subject, settings)
    )
    failed = not report.valid or any(strict or problem.severity == "error" for problem in report.problems)
    failed |= _passed_samples(report) < len(samples or ())
    output(report, partial(_print_report, failed=failed, probed=is_url))
    sys.exit(1 if failed else 0)


def _passed_samples(report: Report) -> int:
    return sum(sample.last is not None and sample.last.outcome == "passed" for sample in report.sample_results)


def _check_url(
    url: str, settings: Settings, samples: tuple[Sample, ...], headers: dict[str, str], pin_origin: bool
) -> Report:
    with progress("Sending the samples" if samples else "Fetching the card and probing the endpoint"):
        import asyncio

        from registry.crawler.report import check_url

        return asyncio.run(check_url(url, settings, samples, headers, pin_origin=pin_origin))


def _check_file(name: str, settings: Settings) -> Report:
    from registry.cards import parse_card, to_report
    from registry.host import check_script_card, is_script_card

    try:
        with click.open_file(name, "rb") as file:
            data = file.read(settings.max_card_bytes + 1)
    except OSError as error:
        advice = "Give a card's file, or a URL that starts with http:// or https://."
        raise InvalidRequest(f"Cannot read {name!r}: {error.strerror}. {advice}") from None
    if is_script_card(Path(name)):
        return check_script_card(Path(name))
    report = to_report(parse_card(data, settings))
    is_task = not report.valid and b'"agent_card_path"' in data and Path(name).is_file()
    return check_script_card(Path(name)) if is_task else report


def _print_report(report: Report, *, failed: bool, probed: bool) -> None:
    if report.problems:
        print_problems(report.problems)
        click.echo()
    if card := report.card:
        dialect = report.dialect or ""
        facts = [f"{'A2A ' if dialect[:1].isdigit() else ''}{dialect} card", count(len(card["skills"]), "skill")]
        facts += [f"signature {report.signature}"] if report.signature != "none" else []
        click.echo(line(f"{card['name']} {card['version']}".rstrip() + f": {', '.join(facts)}"))
    if report.sample_results:
        print_samples(report.sample_results)
        click.echo()
    severities = Counter(problem.severity for problem in report.problems)
    found = ", ".join(count(number, severity) for severity, number in sorted(severities.items())) or "no problems"
    if sent := len(report.sample_results):
        found = f"{_passed_samples(report)} of {count(sent, 'sample')} passed, and the card has {found}"
    outcome = style("Failed", fg="red", bold=True) if failed else style("Passed", fg="green", bold=True)
    click.echo(f"{outcome}: {found}.{' The endpoint answers.' if probed and not severities['error'] else ''}")
