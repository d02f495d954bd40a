// Package docs holds the tests that keep the Markdown files true.
package docs
