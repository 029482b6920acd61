package gcp

import (
	"cmp"
	"net/http"
	"net/url"
)

// Monitoring returns the address at which Cloud Monitoring serves Prometheus's API for a project, and the client that
// signs requests to it. That client carries Drover's credentials, so it must be given no other address.
func (c *Client) Monitoring(project string) (address string, signed *http.Client) {
	return cmp.Or(c.endpoint, "https://monitoring.googleapis.com") + "/v1/projects/" + url.PathEscape(project) + "/location/global/prometheus", c.web
}
