// Package e2e tests Drover as its users meet it: the whole server on a sandbox, driven through Chromium.
package e2e
