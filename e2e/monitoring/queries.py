"""Follows the labels of scraped series through PromQL, to find what a query asks for in vain."""

import re
from collections.abc import Iterable, Iterator

import chart
import promql_parser as promql
import sources

# A series' labels, with its metric as __name__.
Labels = dict[str, str]


class NotExported(Exception):
    pass


def require(wanted: Iterable[str], present: set[str], what: str) -> None:
    if missing := set(wanted) - present:
        raise NotExported(f"no {what} {', '.join(sorted(missing))}")


def selected(selector: promql.VectorSelector, series: list[Labels]) -> set[str]:
    require([selector.name], {it["__name__"] for it in series}, "metric")
    own = [it for it in series if it["__name__"] == selector.name]
    labels = set().union(*own)
    for matcher in selector.matchers.matchers:
        require([matcher.name], labels, f"{selector.name} with the label")
        values = {it.get(matcher.name, "") for it in own}
        if (selector.name, matcher.name) == ("quorate_operator_actions_total", "reason"):
            # A short run takes few of the steps.
            values |= sources.reasons(sources.STEP)
        if not matcher.value.startswith("$"):
            require(matcher.value.split("|"), values, f"{selector.name} whose {matcher.name} is")
    return labels


def labels_of(expr: promql.Expr, series: list[Labels]) -> set[str]:
    """The labels of the expression's result."""
    match expr:
        case promql.NumberLiteral() | promql.StringLiteral():
            return set()
        case promql.VectorSelector():
            return selected(expr, series)
        case promql.MatrixSelector():
            return selected(expr.vector_selector, series)
        case promql.ParenExpr() | promql.UnaryExpr() | promql.SubqueryExpr():
            return labels_of(expr.expr, series)
        case promql.Call():
            labels = set().union(*(labels_of(argument, series) for argument in expr.args))
            if expr.func.name == "histogram_quantile":
                require(["le"], labels, "label")
            return labels
        case promql.AggregateExpr():
            labels = labels_of(expr.expr, series)
            named = set(expr.modifier.labels if expr.modifier else [])
            require(named, labels, "label")
            if str(expr.op) in ("topk", "bottomk"):
                return labels
            is_without = expr.modifier and expr.modifier.type == promql.AggModifierType.Without
            return labels - named if is_without else named
        case promql.BinaryExpr():
            left, right = labels_of(expr.lhs, series), labels_of(expr.rhs, series)
            if expr.modifier and expr.modifier.matching:
                require(expr.modifier.matching.labels, left & right, "label on both sides:")
            elif left and right:
                require(left | right, left & right, "label on both sides:")
            return left or right
    raise NotImplementedError(expr)


def queries() -> Iterator[tuple[str, str, list[str]]]:
    """Where each query is, its text, and the labels that are read from its result."""
    for name, rule in chart.alerts().items():
        yield name, rule["expr"], re.findall(r"\$labels\.(\w+)", str(rule["annotations"]))
    dashboard = chart.dashboard()
    for panel in dashboard["panels"]:
        for target in panel.get("targets", []):
            query = target["expr"].replace("$__rate_interval", "5m")
            yield panel["title"], query, re.findall(r"{{ *(\w+) *}}", target["legendFormat"])
    for variable in dashboard["templating"]["list"]:
        if variable["type"] == "query":
            query, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
            yield f"${variable['name']}", query, [label]


def problems(series: list[Labels]) -> Iterator[str]:
    for where, query, read in queries():
        try:
            require(read, labels_of(promql.parse(query), series), "label in the result:")
        except NotExported as error:
            yield f"{where}: {error}"
