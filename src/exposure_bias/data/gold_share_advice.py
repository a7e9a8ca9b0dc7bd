"""What to tell a user whose vectors give RAML and ERPO too few gold words."""

from exposure_bias.data.gold_share import GoldShare

ENOUGH = 0.95


def too_low(share: GoldShare, temperature: float, alpha: float = 0) -> str | None:
    """Say what is wrong and what would mend it, if the share at this temperature is too low."""
    if share.at(temperature) >= ENOUGH:
        return None
    restored = share.temperature_for(ENOUGH) - alpha if share.shares[0] >= ENOUGH else 0
    remedy = f"A {'beta' if alpha else 'temperature'} of {restored:.4f}" if restored > 0 else "No beta"
    return (
        f"the reward alone draws the gold word only {share.at(temperature):.0%} of the time, because the word "
        f"vectors lie too close together for a temperature of {temperature:.4g}. {remedy} would restore "
        f"{ENOUGH:.0%}. See also `vectors.normalization` and a row's `gold_share`."
    )
