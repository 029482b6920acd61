# A GitHub Actions workflow for the plans in the folder fleet. Copy it to .github/workflows.
on:
  pull_request:
  push: {branches: [main]}
env:
  DROVER_URL: https://drover.example.com
  DROVER_TOKEN: ${{ secrets.DROVER_TOKEN }}
jobs:
  review:
    if: github.event_name == 'pull_request'
    runs-on: self-hosted
    permissions: {contents: read, pull-requests: write}
    steps:
      - uses: actions/checkout@v4
      - run: drover apply fleet --dry-run --markdown > review.md
      - if: ${{ !cancelled() }} # a refused plan fails the step above, and the comment says why
        run: gh pr comment ${{ github.event.number }} --body-file review.md
        env: {GH_TOKEN: "${{ github.token }}"}
  apply:
    if: github.event_name == 'push'
    runs-on: self-hosted
    concurrency: drover
    steps:
      - uses: actions/checkout@v4
      - run: drover apply fleet
