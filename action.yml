name: Set up softwave
description: Builds softwave, an AMD GPU in software, and puts it on PATH. Linux only.
inputs:
  python:
    description: A Python in which to install the package too, with its Triton driver and its pytest plugin. Empty for none.
    default: ""
runs:
  using: composite
  steps:
    - uses: actions/setup-go@v6
      with:
        go-version: "1.26"
        cache: false
    - shell: bash
      env:
        FOR_PYTHON: ${{ inputs.python }}
      run: |
        cd "$GITHUB_ACTION_PATH"
        folder=$RUNNER_TEMP/softwave
        CGO_ENABLED=0 GOTOOLCHAIN=auto go build -ldflags "$(scripts/stamp)" -o "$folder/bin/softwave" ./cmd/softwave
        echo "$folder/bin" >>"$GITHUB_PATH"
        "$folder/bin/softwave" --version
        if [[ -n $FOR_PYTHON ]]; then
          scripts/wheel "$folder/bin/softwave" "$(go env GOARCH)" 0 "$folder/wheel"
          "$FOR_PYTHON" -m pip install "$folder"/wheel/*.whl
        fi
