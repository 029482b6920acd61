package admin

import (
	"net/url"
	"slices"
	"strings"

	"drover/db"
	"drover/internal/plan"
	"drover/views"
)

var topicOptions = []views.Option{
	{Value: string(db.TopicTrouble), Label: "trouble", Hint: "A group falls into trouble"},
	{Value: string(db.TopicRecovery), Label: "recoveries", Hint: "A group recovers"},
	{Value: string(db.TopicJobFailed), Label: "failed jobs", Hint: "A job fails, pauses or is stopped"},
	{Value: string(db.TopicJobDone), Label: "finished jobs", Hint: "A job succeeds, or a campaign starts"},
	{Value: string(db.TopicApproval), Label: "approvals", Hint: "Approval is asked for or bypassed"},
}

func topicWords(topics []db.Topic) string {
	if len(topics) == len(db.Topics) {
		return "All"
	}
	var words []string
	for _, option := range topicOptions {
		if slices.Contains(topics, db.Topic(option.Value)) {
			words = append(words, option.Label)
		}
	}
	return plan.Capitalize(strings.Join(words, ", "))
}

func webhookWords(hook db.Webhook) string {
	return "the webhook of " + projectWords(hook.Project) + " at " + hook.URL
}

func changeURL(hook db.Webhook) string { return Webhooks.URL + "?change=" + url.QueryEscape(hook.ID) }

// WebhookForm returns the form that changes a webhook.
func WebhookForm(hook db.Webhook) Form {
	sent := url.Values{"id": {hook.ID}, "project": {hook.Project}}
	for _, topic := range hook.Topics {
		sent.Add("events", string(topic))
	}
	return Form{Sent: sent}
}
