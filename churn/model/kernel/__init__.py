"""Fast scores and exact SHAP values from LightGBM's trees."""
