triage_top: 1000  # behaviours that are explained, in report.html and explanations.csv
export_top: 50    # behaviours in ecs.jsonl and navigator.json

# A language model's reading of the top behaviours. Nothing is sent unless url is set.
# A key, if the endpoint needs one, goes in the environment variable CROSSHUNT_LLM_KEY.
llm:
  url: null     # the base of an OpenAI-compatible API, such as http://localhost:11434/v1
  model: null
  top: 10       # behaviours to ask about
  timeout: 60   # seconds for each answer
