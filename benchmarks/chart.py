"""Draws keras_tok's speed as a multiple of each peer's, with the losses in another colour."""

import matplotlib
from matplotlib.figure import Figure

_AHEAD, _BEHIND = "#2b6cb0", "#dd6b20"
_LOWEST, _HIGHEST = 0.1, 20


def draw(results, corpora, path):
    """`results[model][corpus index][side]["steady"]` is that side's speed."""
    rows = [
        (name, side)
        for name, by_corpus in results.items()
        for side in dict.fromkeys(side for result in by_corpus for side in result)
        if side != "keras_tok"
    ]
    figure = Figure(figsize=(9, 1.2 + 0.27 * len(rows)), layout="constrained")
    panels = figure.subplots(1, len(corpora), sharey=True, squeeze=False)[0]
    for index, (panel, corpus) in enumerate(zip(panels, corpora, strict=True)):
        for place, (name, side) in enumerate(rows):
            result = results[name][index]
            if side not in result:
                panel.text(1.1, place, "it failed", va="center", fontsize=8)
                continue
            ratio = result["keras_tok"]["steady"] / result[side]["steady"]
            shown = min(max(ratio, _LOWEST), _HIGHEST)
            panel.barh(place, shown - 1, left=1, color=_AHEAD if ratio >= 1 else _BEHIND)
            label = f"{ratio:.0f}×" if ratio >= 10 else f"{ratio:.2g}×"
            panel.text(max(shown, 1) * 1.1, place, label, va="center", fontsize=8)
        panel.set(xscale="log", xlim=(_LOWEST, 3 * _HIGHEST), title=corpus)
        panel.set_xticks([0.1, 1, 10], ["0.1×", "1×", "10×"])
        panel.axvline(1, color="black", linewidth=0.8)
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].set_yticks(range(len(rows)), [f"{name}: {side}" for name, side in rows])
    panels[0].invert_yaxis()
    figure.supxlabel(
        "keras_tok's speed over the other library's (orange: keras_tok is slower)", fontsize=10
    )
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "speed"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})
