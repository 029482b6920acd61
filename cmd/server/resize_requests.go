package main

import (
	"context"
	"fmt"
	"io"
	"strings"

	"drover/handlers/api"
	"drover/internal/job"
	"drover/internal/plan"
)

func requestVMsCommand(f *flags) action {
	c, request := newChanger(f), api.ActionRequest{Action: string(job.RequestVMs)}
	f.IntVar(&request.Count, "count", 0, "The `number` of VMs to add")
	f.StringVar(&request.RunFor, "run-for", "", "The `time` for which they run, from 10m to 168h. By default the template's limit")
	return func(ctx context.Context, t *terminal, names []string) error {
		if request.Count < 1 {
			return usageError("say how many VMs with --count")
		}
		return c.act(ctx, t, names[0], request)
	}
}

func requestFlag(f *flags, request *api.ActionRequest) {
	f.StringVar(&request.Request, "request", "", "The request's `name`, which drover status shows")
	f.require("request", "name the request with --request")
}

func printResizeRequests(w io.Writer, group api.GroupDetail) {
	if group.ResizeRequestsUnread != "" {
		fmt.Fprintln(w, "The resize requests could not be read:", group.ResizeRequestsUnread)
	}
	for _, request := range group.ResizeRequests {
		what := plan.Count(request.Count, "VM")
		if request.RunFor != "" {
			what += " for " + request.RunFor
		}
		fmt.Fprintf(w, "Resize request %s, %s: %s\n", request.Name, what, strings.TrimSpace(request.State+". "+request.Why))
	}
}
