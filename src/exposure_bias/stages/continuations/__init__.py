"""Do errors compound when a run continues real prompts?"""
