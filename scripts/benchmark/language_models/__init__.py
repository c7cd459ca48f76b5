"""scripts/bench language-models: SmolLM2 beside other toolkits, and the shapes of Mistral."""
