"""Chart builders, the colour palette and number formatting."""
