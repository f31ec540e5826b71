# Names and flags of the tools that apo replaces, and the settings that they stand for. `$` is the value.
target_pass_rate: {threshold.target: $}
target_score: {threshold.target: $}
quality_threshold: {threshold.target: $}
beam_width: {technique.width: $}
num_variants: {technique.variants: $}
plan_prompt_file: {prompt_file: $, scorer: plan}
tasks_file: {scorer.tasks_file: $, scorer: plan}
target_plan_quality: {threshold.target: $, scorer: plan}
--config: {scorer.config: $, scorer: harness}
--model: {scorer.model: $, scorer: harness}
--target-judge: {scorer.target_judge: $, scorer: harness}
--no-llm-judges: {scorer.llm_judges: false, scorer: harness}
--cases: {scorer.cases: $, scorer: harness}
--run-id: {scorer.run_id: $, scorer: harness}
--baseline: {scorer.baseline: $, scorer: harness}
--max-iterations: {budget.rounds: $}
