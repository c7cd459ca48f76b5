"""The random models of the check: each class plain, with each trait alone, and with all."""

from oracles.language_models.random_models import LINEAR, LLAMA3, YARN, Settings, old_rope, rope

PLAIN: Settings = {
    "hidden_size": 64,
    "intermediate_size": 80,
    "num_hidden_layers": 3,
    "num_attention_heads": 4,
    "num_key_value_heads": 4,
    "head_dim": 16,
    "sliding_window": None,
    "tie_word_embeddings": False,
}
GROUPED = {"num_key_value_heads": 2}
HEAD = {"head_dim": 24}
TIED = {"tie_word_embeddings": True}
WINDOW = {"sliding_window": 9}
QWEN_WINDOW = {"use_sliding_window": True, **WINDOW}

COMMON: dict[str, Settings] = {
    "plain": {},
    "grouped heads": GROUPED,
    "one key head": {"num_key_value_heads": 1},
    "head width": HEAD,
    "tied": TIED,
    "norm epsilon": {"rms_norm_eps": 0.01},
    "rows without tokens": {"extra_rows": 5},
    "bfloat16": {"dtype": "bfloat16"},
    "rotary base": old_rope(None),
    "linear": rope(LINEAR),
    "llama3": rope(LLAMA3),
    "yarn": rope(YARN),
}
QWEN: dict[str, Settings] = {
    "unused window": {"use_sliding_window": False, "max_window_layers": 0, **WINDOW},
    "window": {"max_window_layers": 0, **QWEN_WINDOW},
    "window in later layers": {"max_window_layers": 1, **QWEN_WINDOW, **old_rope(None)},
    "window by layer_types": {
        "layer_types": ["full_attention", "full_attention", "sliding_attention"],
        **QWEN_WINDOW,
    },
}
TOGETHER = {**GROUPED, **HEAD, **TIED, "extra_rows": 5, "rms_norm_eps": 0.01}
VARIANTS: dict[str, dict[str, Settings]] = {
    "llama": {
        **COMMON,
        "attention biases": {"attention_bias": True},
        "feed-forward biases": {"mlp_bias": True},
        "rope_scaling, linear": old_rope({"type": "linear", "factor": 3.0}),
        "rope_scaling, llama3": old_rope(LLAMA3),
        "rope_scaling, yarn": old_rope(YARN),
        "yarn, own bands": rope(YARN | {"beta_fast": 4.0, "beta_slow": 2.0}),
        "all": {**TOGETHER, "attention_bias": True, "mlp_bias": True, **rope(LLAMA3)},
    },
    "mistral": {**COMMON, "window": WINDOW, "all": {**TOGETHER, **WINDOW, **rope(LINEAR)}},
    "qwen2": {
        **COMMON,
        **QWEN,
        "all": {**TOGETHER, "max_window_layers": 1, **QWEN_WINDOW, **rope(YARN)},
    },
    "qwen3": {
        **COMMON,
        **QWEN,
        "attention biases": {"attention_bias": True},
        "all": {
            **TOGETHER,
            "attention_bias": True,
            "max_window_layers": 1,
            **QWEN_WINDOW,
            **rope(YARN),
        },
    },
}

# The import must refuse these, and name the key.
ALTERNATE = ["sliding_attention", "full_attention", "sliding_attention"]
REFUSED: dict[str, dict[str, Settings]] = {
    "llama": {
        "attention_factor": rope(YARN | {"attention_factor": 1.5}),
        "dynamic": rope({"rope_type": "dynamic", "factor": 2.0}),
    },
    "qwen2": {"layer_types": {"layer_types": ALTERNATE, **QWEN_WINDOW}},
}
