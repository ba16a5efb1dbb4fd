package main

import (
	"cmp"
	"runtime"
	"runtime/debug"
)

// A release sets these with -ldflags "-X main.version=... -X main.commit=...".
var version, commit string

type buildInfo struct {
	Version string `json:"version"`
	Commit  string `json:"commit"`
	Go      string `json:"go"`
}

func thisBuild() buildInfo {
	build := buildInfo{Version: version, Commit: commit, Go: runtime.Version()}
	if info, ok := debug.ReadBuildInfo(); ok {
		build.Version = cmp.Or(build.Version, info.Main.Version)
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				build.Commit = cmp.Or(build.Commit, setting.Value)
			}
		}
	}
	build.Version, build.Commit = cmp.Or(build.Version, "unknown"), cmp.Or(build.Commit, "unknown")
	return build
}

func printVersion(c *call) error {
	build := thisBuild()
	return c.result(build, "steadq %s (commit %.12s, %s)", build.Version, build.Commit, build.Go)
}
