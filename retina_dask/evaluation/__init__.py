"""ROC curves and scores from counts that add across images."""
