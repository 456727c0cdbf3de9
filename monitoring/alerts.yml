# Prometheus alert rules. Each ratio also needs more than 5 affected calls, so that a quiet server
# does not alert on one. The thresholds are starting points: adjust them to your traffic.
groups:
  - name: robust-parsers
    rules:
      - alert: RobustParsersCutCalls
        expr: |
          (sum by (model_name) (increase(robust_parsers_calls_total{outcome="cut"}[15m])) > 5)
            / sum by (model_name) (increase(robust_parsers_calls_total[15m]))
            > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.model_name }}: {{ $value | humanizePercentage }} of calls are truncated"
          description: Raise the clients' max_tokens, or --max-model-len.

      - alert: RobustParsersUnreadableCalls
        expr: |
          (sum by (model_name) (increase(robust_parsers_calls_total{outcome="unreadable"}[15m])) > 5)
            / sum by (model_name) (increase(robust_parsers_calls_total[15m]))
            > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.model_name }}: {{ $value | humanizePercentage }} of calls are unreadable"
          description: Run `robust-parsers doctor`, and `robust-parsers parse` on the captures.

      - alert: RobustParsersUnknownTools
        expr: |
          (sum by (model_name) (increase(robust_parsers_calls_total{outcome="unknown_tool"}[15m])) > 5)
            / sum by (model_name) (increase(robust_parsers_calls_total[15m]))
            > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.model_name }}: {{ $value | humanizePercentage }} of calls name an unknown tool"
          description: Check whether the prompt mentions tools that the request does not offer.

      - alert: RobustParsersInvalidatedCalls
        expr: |
          (sum by (model_name) (increase(robust_parsers_invalidated_calls_total[15m])) > 5)
            / sum by (model_name) (increase(robust_parsers_calls_total[15m]))
            > 0.02
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.model_name }}: {{ $value | humanizePercentage }} of calls were invalidated"
          description: These calls failed while streaming. ROBUST_PARSERS_HOLD=always returns them as text.

      - alert: RobustParsersErrors
        expr: |
          sum by (model_name) (increase(robust_parsers_errors_total[15m]))
            > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.model_name }}: the plugin raised an exception"
          description: Search the log for `please report this`.

      - alert: RobustParsersShadowMissesCalls
        expr: |
          sum by (model_name) (increase(robust_parsers_shadow_replies_total{kind="only_stock_has_calls"}[15m]))
            > 0
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.model_name }}: only the stock parser found a call"
          description: Run `robust-parsers compare` on the captures before you switch.

      - alert: RobustParsersCaptureFailing
        expr: |
          sum by (model_name) (increase(robust_parsers_captures_total{outcome=~"failed|file_full"}[15m]))
            > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.model_name }}: outputs are not being captured"
          description: Search the log for `cannot write to`.
