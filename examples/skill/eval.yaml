description: Does each tip reach the desk that should handle it?

execution:
  skill: route-tip
  arguments: "{tip}"
  timeout: 600
  parallelism: 2

runner:
  type: cli
  command: python scripts/agent.py {agent} {model} {args}

models:
  skill: google/flan-t5-base

dataset:
  path: eval/cases

outputs:
  - path: output

judges:
  - name: known_desk
    description: The forwarding script drops a tip unless the answer is exactly the name of a desk.
    arguments:
      desks: [Business, Politics, Science, Sports]
    check: |
      answer = outputs["output_content"].strip()
      return answer.title() in arguments["desks"], f"the answer is {answer!r}"

  - name: right_desk
    description: The tip goes to the desk that handles its subject.
    check: |
      answer, desk = outputs["output_content"].strip(), outputs["annotations"]["desk"]
      return answer.title() == desk, f"it went to {answer!r}, and belongs to {desk}"

thresholds:
  known_desk:
    min_pass_rate: 1.0
  right_desk:
    min_pass_rate: 0.85
