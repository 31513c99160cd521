package main

import (
	"context"
	"database/sql"
	"fmt"
	"os"
	"time"

	_ "github.com/go-sql-driver/mysql"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func show(db *sql.DB, query string, args ...any) {
	rows := must(db.Query(query, args...))
	columns := must(rows.ColumnTypes())
	values := make([]any, len(columns))
	for i, column := range columns {
		fmt.Print(column.Name(), " ", column.DatabaseTypeName(), " ", column.ScanType(), "; ")
		values[i] = new(any)
	}
	for rows.Next() {
		check(rows.Scan(values...))
		fmt.Println()
		for _, value := range values {
			if bytes, ok := (*value.(*any)).([]byte); ok {
				fmt.Printf("%q ", bytes)
			} else {
				fmt.Printf("%T(%[1]v) ", *value.(*any))
			}
		}
	}
	fmt.Println()
	check(rows.Err())
}

func pay(tx *sql.Tx, from, to int) {
	add := must(tx.Prepare("UPDATE users SET balance = balance + ? WHERE id = ?"))
	must(add.Exec(-10, from))
	must(add.Exec(10, to))
}

func scenario(options string) {
	address := fmt.Sprintf("root:%s@tcp(127.0.0.1:%s)/shop", os.Getenv("DB_PASSWORD"), os.Getenv("DB_PORT"))
	db := must(sql.Open("mysql", address+"?parseTime=true&multiStatements=true"+options))
	defer db.Close()
	check(db.Ping())
	must(db.Exec(string(must(os.ReadFile(os.Args[1])))))
	show(db, "SELECT table_name, column_name, column_type, column_key, extra FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name IN (?, ?) ORDER BY table_name, ordinal_position", "users", "orders")

	born := time.Date(1990, 2, 1, 2, 3, 4, 567e6, time.UTC)
	for i, name := range []string{"ann", "bob", "cy", "dee", "émile", "flo"} {
		result := must(db.Exec("INSERT INTO users (email, name, born, photo) VALUES (?, ?, ?, ?)", name+"@example.com", name, born, []byte{0, 255, 39, 92, byte(i)}))
		fmt.Println("user", must(result.LastInsertId()))
	}
	order := must(db.Prepare("INSERT INTO orders (user_id, number, total, weight, paid) VALUES (?, ?, ?, ?, ?)"))
	for i := 0; i < 15; i++ {
		must(order.Exec(i%5+1, fmt.Sprint("N", i), float64(i)*2.5, float64(i)/7, i%2 == 0))
	}
	show(db, "SELECT * FROM users u JOIN orders o ON o.user_id = u.id WHERE total > ? AND born <= ? ORDER BY name, total LIMIT ? OFFSET ?", 10, born, 4, 1)
	show(db, "SELECT name, COUNT(o.id), AVG(total) FROM users u LEFT JOIN orders o ON user_id = u.id WHERE u.id > ? GROUP BY u.id ORDER BY name", 1)
	show(db, "SELECT * FROM users WHERE email = ?", "émile@example.com")

	for _, name := range []string{"bob", "bob", "gus"} {
		result := must(db.Exec("INSERT INTO users (email, name) VALUES (?, ?) ON DUPLICATE KEY UPDATE name = ?", name+"@example.com", name, "Robert"))
		fmt.Println("upsert", must(result.RowsAffected()))
	}
	fmt.Println("changed", must(must(db.Exec("UPDATE orders SET paid = ? WHERE total > ?", true, 10)).RowsAffected()))

	tx := must(db.BeginTx(context.Background(), &sql.TxOptions{Isolation: sql.LevelSerializable}))
	pay(tx, 1, 2)
	check(tx.Commit())
	tx = must(db.Begin())
	pay(tx, 3, 4)
	_, err := tx.Exec("UPDATE users SET email = ? WHERE id = ?", "ANN@example.com", 2)
	fmt.Println(err)
	check(tx.Rollback())
	tx = must(db.BeginTx(context.Background(), &sql.TxOptions{ReadOnly: true}))
	_, err = tx.Exec("DELETE FROM orders")
	fmt.Println(err)
	check(tx.Rollback())

	fmt.Println("deleted", must(must(db.Exec("DELETE FROM users WHERE name = ?", "cy")).RowsAffected()))
	show(db, "SELECT email, name, balance FROM users ORDER BY email")
	show(db, "SELECT * FROM orders ORDER BY id")
	must(db.Exec("DROP TABLE orders, users"))
}

func main() {
	scenario("")
	scenario("&interpolateParams=true&clientFoundRows=true&charset=utf8mb4&time_zone=%27%2B02%3A00%27")
	fmt.Println("done")
}
