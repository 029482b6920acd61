package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"drover/handlers/api"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision"
)

// liveCommands act on what is in the cloud, whoever made it.
var liveCommands = []command{
	{"adopt", "NAME", "Make a group, VM, node pool or template a plan, changing nothing in the cloud", adoptCommand},
	{"release", "NAME", "Stop managing what a plan owns, deleting nothing but the plan", releaseCommand},
	{"drift", "[NAME]", "Show how the cloud differs from one plan or from all, or settle that", driftCommand},
	{"resize", "NAME", "Change a group's size, or its autoscaler's bounds", resizeCommand},
	{"remedy", "NAME", "Get a group out of a stock-out, adopting it if it has no plan", remedyCommand},
	{"request-vms", "NAME", "Queue for Flex-start or reservation-bound VMs, which come all at once", requestVMsCommand},
	{"cancel-request", "NAME", "Cancel a group's resize request that still waits", actionCommand(newChanger, job.CancelRequest, requestFlag)},
	{"recreate", "NAME", "Delete chosen VMs of a group and make them again", actionCommand(newChanger, job.RecreateVMs, vmsFlag)},
	{"delete-vms", "NAME", "Delete chosen VMs, and shrink their group", actionCommand(newChanger, job.DeleteVMs, vmsFlag)},
	{"restart", "NAME", "Restart a group's VMs in turn, through the gates", actionCommand(newRoller, job.RollingRestart)},
	{"replace", "NAME", "Replace a group's VMs in turn, through the gates", actionCommand(newRoller, job.RollingReplace)},
	{"update-vms", "NAME", "Move the VMs on an older template to their group's own", actionCommand(newRoller, job.UpdateVMs)},
	{"start-vm", "NAME", "Start a single VM", actionCommand(newChanger, job.StartSingle)},
	{"stop-vm", "NAME", "Stop a single VM", actionCommand(newChanger, job.StopSingle)},
	{"cancel-upgrade", "NAME", "Have GKE begin no more nodes of a pool's upgrade", actionCommand(newChanger, job.CancelNodeUpgrade)},
	{"rollback-upgrade", "NAME", "Undo a pool's upgrade that was cancelled or has failed", actionCommand(newChanger, job.RollBackNodeUpgrade)},
}

// change previews a request at path/preview, and then posts it to path.
func (c *changer) change(ctx context.Context, t *terminal, path string, request any) error {
	preview, err := postJSON[api.Preview](ctx, c.client, path+"/preview", request)
	if err != nil {
		return err
	}
	return c.carryOut(ctx, t, "", []api.Preview{preview}, func() (api.Started, error) {
		return postJSON[api.Started](ctx, c.client, path, request)
	})
}

// act looks for the name among the kind that has the action, and carries the action out.
func (c *changer) act(ctx context.Context, t *terminal, name string, request api.ActionRequest) error {
	var kind plan.Kind
	for candidate, k := range provision.Kinds {
		if slices.Contains(k.Actions(), job.ActionVerb(request.Action)) {
			kind = candidate
		}
	}
	target, err := c.find(ctx, kind, name)
	if err != nil {
		return err
	}
	request.Consent = c.consent
	return c.change(ctx, t, target.path()+"/actions", request)
}

// actionCommand carries out an action on what is named. Each of arguments declares flags that fill in the request.
func actionCommand(changerOf func(*flags) *changer, verb job.ActionVerb, arguments ...func(*flags, *api.ActionRequest)) func(*flags) action {
	return func(f *flags) action {
		c, request := changerOf(f), api.ActionRequest{Action: string(verb)}
		for _, declare := range arguments {
			declare(f, &request)
		}
		return func(ctx context.Context, t *terminal, names []string) error {
			return c.act(ctx, t, names[0], request)
		}
	}
}

func resizeCommand(f *flags) action {
	c, request := newChanger(f), api.ActionRequest{Action: string(job.ResizeGroup)}
	number := func(to **int, name, usage string) {
		f.Func(name, usage, func(text string) error {
			n, err := strconv.Atoi(text)
			*to = &n
			if err != nil {
				return errors.New("it must be a whole number")
			}
			return nil
		})
	}
	number(&request.Size, "size", "The `number` of VMs, for a group with no autoscaler")
	number(&request.Min, "min", "The autoscaler's least `number` of VMs")
	number(&request.Max, "max", "The autoscaler's greatest `number` of VMs")
	return func(ctx context.Context, t *terminal, names []string) error {
		if (request.Size == nil) == (request.Min == nil && request.Max == nil) {
			return usageError("give --size, or for an autoscaled group --min or --max")
		}
		return c.act(ctx, t, names[0], request)
	}
}

func remedyCommand(f *flags) action {
	c, request := newRoller(f), api.RemedyRequest{}
	f.namesVar(&request.Zones, "zones", "Move the group to these `zones` of one region")
	f.namesVar(&request.Fallback, "fallback", "Have Google take these machine `types` when the group's own is sold out")
	f.BoolVar(&request.Spread, "spread", false, "Have Google make a VM in another of the group's zones when one is full")
	f.BoolVar(&request.OnDemand, "on-demand", false, "Go from Spot to on-demand VMs")
	return func(ctx context.Context, t *terminal, names []string) error {
		request.Consent = c.consent
		if request.IsZero() {
			return usageError("give --zones, --spread, --fallback or --on-demand; drover status NAME prints those that suit")
		}
		target, err := c.findGroupNamed(ctx, names[0])
		if err != nil {
			return err
		}
		return c.change(ctx, t, target.path()+"/remedy", request)
	}
}

func vmsFlag(f *flags, request *api.ActionRequest) {
	f.namesVar(&request.VMs, "vm", "A VM's `name`. Repeat the flag for more")
	f.require("vm", "name the VMs with --vm")
}

// adoptCommand prints the plan alone on standard output, so that it can be saved as a file.
func adoptCommand(f *flags) action {
	c, kind, request := newRoller(f), kindFlag(f), api.AdoptRequest{}
	f.BoolVar(&request.DropUnknown, "drop-unknown", false, "Take the template's settings although some of its fields are unknown to Drover, and will be lost")
	f.StringVar(&request.Template, "template", "", "Then roll out this existing instance template, given by its `link`")
	return func(ctx context.Context, t *terminal, names []string) error {
		target, err := c.find(ctx, *kind, names[0])
		if err != nil {
			return err
		}
		path := target.path()
		request.Consent = c.consent
		preview, err := postJSON[api.AdoptPreview](ctx, c.client, path+"/adopt/preview", request)
		if err != nil {
			return err
		}
		adopt := func() (api.Started, error) {
			adopted, err := postJSON[api.Adopted](ctx, c.client, path+"/adopt", request)
			return adopted.Started, err
		}
		if preview.Terraform != "" {
			fmt.Fprintf(t.err, "Another tool may own this %s. If it is Terraform, add this so that it does not undo your changes:\n\n%s\n\n", target.kind.Noun(), preview.Terraform)
		}
		if request.Template != "" {
			return c.carryOut(ctx, t, "", []api.Preview{preview.Preview}, adopt)
		}
		printFindings(t.err, "", preview.Findings)
		if countErrors(preview.Findings) > 0 {
			return errReported
		}
		if !c.dryRun {
			if _, err := adopt(); err != nil {
				return err
			}
			fmt.Fprintf(t.err, "Adopted %s. Nothing was changed in Google Cloud.\n", preview.Name)
		}
		_, err = fmt.Fprint(t.out, preview.YAML)
		return err
	}
}

func releaseCommand(f *flags) action {
	c := newClient(f)
	f.Bool("yes", false, "Confirm that the plan and its revisions are deleted")
	f.require("yes", "add --yes to delete the plan and its revisions")
	return onNamed(c.plan, func(ctx context.Context, t *terminal, target api.Plan) error {
		if _, err := post[struct{}](ctx, c, "/plans/"+target.ID+"/release", nil); err != nil {
			return err
		}
		fmt.Fprintf(t.out, "Drover no longer manages %s. Nothing was deleted in Google Cloud.\n", target.Name)
		return nil
	})
}
