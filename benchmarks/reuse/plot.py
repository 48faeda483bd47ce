"""Draws the share answered against the share wrong, for Synapse and for the semantic cache."""

from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, PercentFormatter

DEFAULT_BUDGET = 0.01
#: A logarithmic axis has no zero, so smaller errors are drawn here.
LEAST = 0.001


def draw(results, path):
    """A panel for each set that was replayed, with a point for each budget and each cutoff."""
    replays = [each for each in results if "first half" in each and not {"noise", "seed"} & set(each)]
    names = list(dict.fromkeys(each["part"] for each in replays))
    figure = Figure(figsize=(5 * len(names), 3.8), layout="constrained")
    for name, axes in zip(names, figure.subplots(1, len(names), sharey=True, squeeze=False)[0], strict=True):
        own = [each for each in replays if each["part"] == name]
        ours = {each.get("budget", DEFAULT_BUDGET): (each["answered"], each["wrong"]) for each in own}
        _line(
            axes, {f"{100 * budget:g}%": ours[budget] for budget in sorted(ours)}, "Synapse, by error budget"
        )
        cache = next((each["semantic cache"] for each in own if "semantic cache" in each), {})
        _line(axes, cache, "Semantic cache, by cosine cutoff")
        axes.axhline(DEFAULT_BUDGET, color="grey", linestyle=":", label="Default budget")
        axes.set(title=name.upper(), xlabel="Answered with no model call", yscale="log")
        axes.set(xlim=(0, 1), ylim=(0.8 * LEAST, 1.5))
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.yaxis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:g}%"))
        axes.grid(alpha=0.25)
    figure.axes[0].set_ylabel("Wrong, of those answered")
    figure.legend(
        *figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False
    )
    figure.savefig(path, dpi=110)


def _line(axes, points, label):
    places = [(answered, max(wrong, LEAST)) for answered, wrong in points.values()]
    axes.plot([x for x, _ in places], [y for _, y in places], "o-", label=label)
    for text, place in zip(points, places, strict=True):
        axes.annotate(str(text), place, (5, -10), textcoords="offset points", fontsize=8)
