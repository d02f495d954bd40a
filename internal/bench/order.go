package main

import (
	"encoding/json"
	"strings"
)

const (
	orderType = "order"
	// firstID gives every id the same length, and so every body.
	firstID = 100_000_000
)

// order is the payload of every workload.
type order struct {
	ID       int     `json:"id"`
	Customer string  `json:"customer"`
	SKU      string  `json:"sku"`
	Quantity int     `json:"quantity"`
	Price    float64 `json:"price"`
	Express  bool    `json:"express"`
	Note     string  `json:"note"`
}

func (o order) index() int { return o.ID - firstID }

// orderMaker returns a function for the ith order, whose JSON has size bytes.
func orderMaker(size int) func(i int) order {
	model := order{ID: firstID, Customer: "customer-20417", SKU: "KB-104-ISO", Quantity: 3, Price: 129.95, Express: true}
	bare, _ := json.Marshal(model)
	const words = "leave it at the door "
	model.Note = strings.Repeat(words, size/len(words))[:size-len(bare)]
	return func(i int) order {
		o := model
		o.ID += i
		return o
	}
}

func newOrders(n, size int) []order {
	orders, nth := make([]order, n), orderMaker(size)
	for i := range orders {
		orders[i] = nth(i)
	}
	return orders
}
