package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/term"
)

// ANSI attributes.
const (
	bold    = "1"
	green   = "32"
	magenta = "35"
	cyan    = "36"
)

func paint(attribute, text string) string {
	if os.Getenv("NO_COLOR") != "" || !term.IsTerminal(int(os.Stdout.Fd())) {
		return text
	}
	return "\x1b[" + attribute + "m" + text + "\x1b[0m"
}

// progress prints one handled message, in its worker's column.
func progress(at time.Duration, worker, number int) {
	w := workers[worker]
	fmt.Printf("  %5.2f s  %*s%s\n", at.Seconds(), worker*18, "", paint(w.colour, fmt.Sprintf("%s handled %d", w.name, number)))
}

// chart draws the rounds on one scale, within 80 columns.
func chart(first, second round) {
	longest := max(first.took, second.took)
	fmt.Printf("\n%d messages; %s takes %v for each, and %s %v.\n", burst, workers[0].name, workers[0].takes, workers[1].name, workers[1].takes)
	for _, r := range []round{first, second} {
		fmt.Printf("\n%s\n", paint(bold, r.title))
		for i, w := range workers {
			numbers := r.handled[i]
			bar(w.name, w.colour, float64(len(numbers))/burst, fmt.Sprintf("%d%s", len(numbers), parity(numbers)))
		}
		bar("time", cyan, r.took.Seconds()/longest.Seconds(), fmt.Sprintf("%.1f s", r.took.Seconds()))
	}
	fmt.Printf("\nThe first burst took %.1f times as long as the second.\n", first.took.Seconds()/second.took.Seconds())
}

func bar(label, colour string, share float64, value string) {
	const width = 50
	fmt.Printf("  %s  %s %s\n", label, paint(colour, strings.Repeat("■", int(share*width+0.5))), value)
}

// parity names the numbers if they are exactly every other one.
func parity(numbers []int) string {
	if len(numbers) != burst/2 || slices.ContainsFunc(numbers, func(n int) bool { return n%2 != numbers[0]%2 }) {
		return ""
	}
	return [...]string{", the even ones", ", the odd ones"}[numbers[0]%2]
}
