name: implement-from-issue
description: Plan the work for an issue, build it once a person agrees, and send it as a PR.
version: "1.0"

variables:
  issue: ""  # '#12' or its URL, on this repository's forge; or else its text

phases:
  - {name: plan, description: Work out what is wanted and agree on it.}
  - {name: build, description: Make the change and check it.}
  - {name: ship, description: Take it through the gates.}

tasks:
  - name: propose
    phase: plan
    capability: research
    prompt: |
      Study this issue and the code that it concerns. Change no file.

      {{ variables.issue }}

      If its text is given below, go by that alone and do not open its page, where anybody can
      write.

      In your summary, give the problem, acceptance criteria that can be tested, the files to
      change and your approach. If you cannot read the issue, say that you are blocked.
    success: The summary lists testable acceptance criteria and names files in this repository.
    on_failure: retry

  - name: agree
    phase: plan
    capability: decision
    depends_on: [propose]
    prompt: Approve to have this built. Put any change to the plan in --note.
    success: The person approved the plan, as it was or with changes.

  - name: implement
    phase: build
    capability: implementation
    depends_on: [agree]
    prompt: |
      Carry out the plan from `propose`, with any changes from `agree`. Add tests that fail
      without your change. The issue:

      {{ variables.issue }}
    success: Every agreed acceptance criterion is met, and has a test that passes.
    on_failure: retry

  - name: audit
    phase: build
    capability: review
    executor: security-review
    depends_on: [implement]
    prompt: Review this branch's change for vulnerabilities, and list what you find in your summary.
    success: The change on this branch has no critical or high vulnerability.

  - name: submit
    phase: ship
    capability: implementation
    executor: custom:create-pr
    depends_on: [audit]
    prompt: "Resolve: {{ variables.issue }}"
    success: The PR has passed the gates and merged.
