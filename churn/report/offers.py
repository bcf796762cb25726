"""The chart of profit against budget."""

from churn.campaign.records import Plan
from churn.money import money, titled
from churn.report.charts import Axis, Chart, Line, curves


def budget_chart(plan: Plan) -> Chart | None:
    if not (points := plan.budget_curve):
        return None
    budgets, profits = [0, *(p.budget for p in points)], [0, *(p.profit for p in points)]
    lines = [Line("Best for each budget", budgets, profits)]
    if plan.targets:
        lines.append(Line("This list", [plan.highest_cost], [plan.expected_profit], "dots"))
    sentence = (
        f"Profit stops rising at a budget of about {money(budgets[-1])}, where it is "
        f"{money(profits[-1])}. A budget counts every target's incentive, as if all stayed."
    )
    if plan.explored:
        sentence += " The curve spends nothing on learning."
    axes = Axis(titled("Budget")), Axis(titled("Expected profit"))
    return Chart("Profit against budget", sentence, curves(lines, *axes))
