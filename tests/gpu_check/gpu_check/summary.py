"""Turns the results into the text that ends a run."""

from collections.abc import Iterator, Mapping
from typing import Any

Cases = Mapping[str, Mapping[str, Any]]

MOST_CHARACTERS = 9900


def number(value: float | None, width: int) -> str:
    if value is None:
        return "-".rjust(width)
    return f"{value:{width}.0f}" if value >= 100 else f"{value:#{width}.3g}"


def ratio(ours: float | None, *theirs: float | None) -> float | None:
    known = [value for value in theirs if value]
    return ours / min(known) if ours and known else None


def by_precision(cases: Cases) -> dict[str, dict[str, Mapping[str, Any]]]:
    rows: dict[str, dict[str, Mapping[str, Any]]] = {}
    for name, fields in cases.items():
        title, _, precision = name.rpartition(" ")
        rows.setdefault(title, {})[precision] = fields
    return rows


def kernels(cases: Cases) -> Iterator[str]:
    def times(fields: Mapping[str, Any]) -> str:
        if "braze" in fields and "torch" in fields:
            return "/".join(number(fields[side]["kernel_us"], 1) for side in ("braze", "torch"))
        return "/".join(number(fields.get(key), 1) for key in ("wall_us", "torch_wall_us")) + "*"

    yield "Kernels: Braze's / PyTorch's us on the GPU, without copies (*: the whole call)"
    for title, variants in sorted(by_precision(cases).items(), key=natural):
        cells = [f"{precision} {times(fields)}" for precision, fields in sorted(variants.items())]
        yield f"{title:<32}" + "  ".join(cells)


def natural(item: tuple[str, object]) -> list[str]:
    """Sorts numbers in a title by their value."""
    return [word.zfill(9) if word.isdigit() else word for word in item[0].replace("x", " ").split()]


def networks(cases: Cases) -> Iterator[str]:
    peers = ("eager_ms", "eager_graph_ms", "compiled_ms", "compiled_graph_ms")
    yield "Networks: ms for a call on device buffers; ratio to the fastest of PyTorch's ways"
    yield f"{'':<24}  error load s  Braze on GPU  eager +graph compil +graph  ratio"
    for name, fields in sorted(cases.items(), key=natural):
        on_gpu = fields["braze"]["kernel_us"] / 1e3 if "braze" in fields else None
        theirs = [fields.get(peer) for peer in peers]
        ours = fields.get("braze_ms")
        cells = [fields.get("load_s"), ours, on_gpu, *theirs, ratio(ours, *theirs)]
        error = f"{fields['error']:6.0e}" if "error" in fields else "     -"
        yield f"{name:<25}{error}" + "".join(" " + number(cell, 6) for cell in cells)


def costs(cases: Cases) -> Iterator[str]:
    yield "Costs, in us"
    groups: dict[str, list[str]] = {}
    for name, fields in cases.items():
        if "us" in fields:
            group, _, last = name.rpartition(", ") if ", " in name else (name, "", "")
            groups.setdefault(group, []).append(f"{last} {number(fields['us'], 1)}".strip())
    for group, figures in groups.items():
        yield f"{group}: {', '.join(figures)}"


def scaling(cases: Cases) -> Iterator[str]:
    yield "CPU back end: ms by number of threads"
    for name, fields in cases.items():
        times = sorted(fields.get("ms_by_threads", {}).items(), key=lambda item: int(item[0]))
        yield f"{name:<24}" + "  ".join(f"{threads}: {number(ms, 1)}" for threads, ms in times)


def remarks(results: Mapping[str, Any], kind: str) -> list[str]:
    """The failures or the notes. Cases that have the same one share a line."""
    subjects: dict[tuple[str, str], list[str]] = {}
    for job in results["jobs"]:
        if job["failure"] and job["is_optional"] == (kind == "note"):
            text = f"{job['failure']} {job['last_words']}"
            subjects.setdefault((job["step"], text), []).append(job["name"])
    for step, cases in results["cases"].items():
        for name, fields in cases.items():
            if kind in fields:
                subjects.setdefault((step, fields[kind]), []).append(name)
    lines = []
    for (step, text), names in subjects.items():
        others = f" and {len(names) - 1} more" if len(names) > 1 else ""
        lines.append(" ".join(f"{kind}: {step}: {names[0]}{others}: {text}".split())[:260])
    return lines


def failed_steps(results: Mapping[str, Any]) -> list[str]:
    steps = [job["step"] for job in results["jobs"] if job["failure"] and not job["is_optional"]]
    for step, cases in results["cases"].items():
        steps += [step for fields in cases.values() if "failure" in fields]
    return sorted(set(steps))


def overview(results: Mapping[str, Any]) -> Iterator[str]:
    machine = results["cases"].get("machine", {}).get("machine", {})
    yield ", ".join(f"{name} {value}" for name, value in machine.items())
    counts = []
    for step in dict.fromkeys(job["step"] for job in results["jobs"]):
        jobs = [job for job in results["jobs"] if job["step"] == step]
        counts.append(f"{step} {sum(not job['failure'] for job in jobs)}/{len(jobs)}")
    yield "Jobs that ended well: " + ", ".join(counts)
    if probes := results["cases"].get("instructions"):
        agreed = sum("agreed" in fields for fields in probes.values())
        yield f"The test driver agrees with the card on {agreed} of {len(probes)} instructions"
    yield "Seconds: " + ", ".join(f"{part} {took:.0f}" for part, took in results["seconds"].items())
    for step, reason in results["skipped"].items():
        yield f"skipped: {step}: {reason}"


def summarize(results: Mapping[str, Any]) -> str:
    sections = [
        "\n".join(table(cases))
        for table in (kernels, networks, costs, scaling)
        if (cases := results["cases"].get(table.__name__))
    ]
    sections.append("\n".join(overview(results)))
    failed = failed_steps(results)
    verdict = f"FAILED: {', '.join(failed)}" if failed else "PASSED"
    text = "\n\n".join(sections) + "\n"
    lines = remarks(results, "failure") + remarks(results, "note")
    for shown, line in enumerate(lines):
        if len(text) + len(line) + len(verdict) + 50 > MOST_CHARACTERS:
            text += f"and {len(lines) - shown} more: see results.json\n"
            break
        text += line + "\n"
    return text + verdict + "\n"


def last_words(log: str) -> str:
    """The part of a failed job's log that is likeliest to say why."""
    if (start := log.find("FAILED:")) >= 0:
        return log[start : start + 400]
    return "\n".join(log.strip().splitlines()[-2:])[-400:]
