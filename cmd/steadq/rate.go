package main

import (
	"cmp"
	"errors"
	"strconv"
	"strings"

	"github.com/steadq-go/steadq/core"
)

// parseRate reads "100/1m", or "100/m".
func parseRate(text string) (core.Rate, error) {
	number, window, _ := strings.Cut(text, "/")
	count, err := strconv.Atoi(strings.TrimSpace(number))
	window = strings.TrimSpace(window)
	if !strings.ContainsAny(window, "0123456789") {
		window = "1" + window
	}
	per, windowErr := parseDuration(window)
	if err != nil || windowErr != nil || !strings.Contains(text, "/") || count < 1 || per <= 0 {
		return core.Rate{}, errors.New("want a number of jobs and a time, as in 10/1s or 100/1m")
	}
	return core.Rate{Count: count, Per: per}, nil
}

// rateText is the inverse of parseRate, and empty for no rate.
func rateText(rate core.Rate) string {
	if rate == (core.Rate{}) {
		return ""
	}
	return strconv.Itoa(rate.Count) + "/" + exactDuration(rate.Per)
}

func rateSetting(key string, field *core.Rate) setting {
	return setting{key, func() string { return cmp.Or(rateText(*field), "0") }, func(text string) (err error) {
		*field = core.Rate{}
		if text != "" {
			*field, err = parseRate(text)
		}
		return err
	}}
}
