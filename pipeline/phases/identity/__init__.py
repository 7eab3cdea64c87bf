"""The phases that apply verdicts and give clusters their lasting ids."""
