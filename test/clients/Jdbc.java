import java.io.*;
import java.math.BigDecimal;
import java.nio.charset.StandardCharsets;
import java.nio.file.*;
import java.sql.*;
import java.util.*;

public class Jdbc {
  static final PrintStream out = new PrintStream(System.out, true, StandardCharsets.UTF_8);

  public static void main(String[] args) throws Exception {
    String url = "jdbc:mariadb://127.0.0.1:" + System.getenv("DB_PORT") + "/shop";
    for (String options : List.of("", "?useServerPrepStmts=true", "?rewriteBatchedStatements=true")) {
      try (Connection db = DriverManager.getConnection(url + options, "root", System.getenv("DB_PASSWORD"))) {
        out.println("options " + options);
        for (String sql : Files.readString(Path.of(args[0])).split(";\n")) db.createStatement().execute(sql);
        introspect(db);
        fill(db);
        read(db);
        write(db);
        db.createStatement().execute("DROP TABLE orders, users");
      }
    }
    out.println("done");
  }

  static void show(String label, ResultSet rows, String... leftOut) throws SQLException {
    ResultSetMetaData columns = rows.getMetaData();
    while (rows.next()) {
      List<Object> values = new ArrayList<>();
      for (int i = 1; i <= columns.getColumnCount(); i++) {
        if (List.of(leftOut).contains(columns.getColumnLabel(i))) continue;
        Object value = rows.getObject(i);
        values.add(value instanceof byte[] ? Arrays.hashCode((byte[]) value) : value);
      }
      out.println(label + " " + values);
    }
  }

  static PreparedStatement bind(PreparedStatement statement, Object... values) throws SQLException {
    for (int i = 0; i < values.length; i++) statement.setObject(i + 1, values[i]);
    return statement;
  }

  static void introspect(Connection db) throws SQLException {
    DatabaseMetaData schema = db.getMetaData();
    out.println(db.getCatalog() + " " + schema.getDatabaseMajorVersion() + " " + db.getTransactionIsolation() + " " + db.isValid(5));
    show("table", schema.getTables("shop", null, "%", null));
    show("column", schema.getColumns("shop", null, "%", "%"));
    show("primary", schema.getPrimaryKeys("shop", null, "orders"));
    show("imported", schema.getImportedKeys("shop", null, "orders"));
    show("exported", schema.getExportedKeys("shop", null, "users"));
    show("index", schema.getIndexInfo("shop", null, "orders", false, true), "CARDINALITY");
  }

  static void fill(Connection db) throws SQLException {
    PreparedStatement user = db.prepareStatement("INSERT INTO users (email, name, born, photo) VALUES (?, ?, ?, ?)", Statement.RETURN_GENERATED_KEYS);
    for (String name : List.of("ann", "bob", "cy", "dee", "émile", "flo")) {
      bind(user, name + "@example.com", name, Timestamp.valueOf("1990-02-01 02:03:04.567"));
      user.setBinaryStream(4, new ByteArrayInputStream(new byte[] {0, -1, 39, 92, (byte) name.length()}));
      user.executeUpdate();
      show("user", user.getGeneratedKeys());
    }
    PreparedStatement order = db.prepareStatement("INSERT INTO orders (user_id, number, total, weight) VALUES (?, ?, ?, ?)");
    for (int i = 0; i < 15; i++) bind(order, i % 5 + 1, "N" + i, BigDecimal.valueOf(i * 250, 2), i / 7.0).addBatch();
    out.println("batch " + Arrays.toString(order.executeBatch()));
  }

  static void read(Connection db) throws SQLException {
    PreparedStatement joined = db.prepareStatement("SELECT u.*, o.id AS order_id, o.total, o.weight, o.paid FROM users u JOIN orders o ON o.user_id = u.id WHERE o.total > ? ORDER BY u.name, o.total LIMIT ?");
    joined.setFetchSize(2);
    ResultSet rows = bind(joined, 10, 5).executeQuery();
    ResultSetMetaData columns = rows.getMetaData();
    for (int i = 1; i <= columns.getColumnCount(); i++) {
      out.println(Arrays.asList(columns.getCatalogName(i), columns.getTableName(i), columns.getColumnName(i), columns.getColumnLabel(i),
          columns.getColumnTypeName(i), columns.getPrecision(i), columns.isNullable(i)));
    }
    show("joined", rows);
    show("spent", db.createStatement().executeQuery("SELECT name, COUNT(o.id), AVG(total) FROM users u LEFT JOIN orders o ON user_id = u.id GROUP BY u.id ORDER BY name"));
  }

  static void pay(Connection db, int from, int to) throws SQLException {
    PreparedStatement add = db.prepareStatement("UPDATE users SET balance = balance + ? WHERE id = ?");
    out.println("paid " + bind(add, -10, from).executeUpdate() + bind(add, 10, to).executeUpdate());
  }

  static void write(Connection db) throws SQLException {
    PreparedStatement upsert = db.prepareStatement("INSERT INTO users (email, name) VALUES (?, ?) ON DUPLICATE KEY UPDATE name = VALUES(name)");
    for (String email : List.of("bob", "bob", "gus")) out.println("upsert " + bind(upsert, email + "@example.com", "Robert").executeUpdate());

    // The driver writes this UPDATE itself, from the table and key that the columns name.
    ResultSet editable = db.createStatement(ResultSet.TYPE_SCROLL_INSENSITIVE, ResultSet.CONCUR_UPDATABLE).executeQuery("SELECT id, number, paid FROM orders ORDER BY number LIMIT 2");
    while (editable.next()) {
      editable.updateBoolean("paid", true);
      editable.updateRow();
    }

    db.setTransactionIsolation(Connection.TRANSACTION_READ_COMMITTED);
    db.setAutoCommit(false);
    pay(db, 1, 2);
    Savepoint savepoint = db.setSavepoint();
    pay(db, 3, 4);
    try {
      db.createStatement().execute("INSERT INTO users (email, name) VALUES ('ANN@example.com', 'x')");
    } catch (SQLIntegrityConstraintViolationException error) {
      out.println(error.getErrorCode() + " " + error.getSQLState() + " " + error.getMessage().replaceAll("\\(conn=\\d+\\) ", ""));
      db.rollback(savepoint);
    }
    db.commit();
    pay(db, 5, 6);
    db.rollback();
    db.setAutoCommit(true);

    Statement statement = db.createStatement();
    statement.setQueryTimeout(30);
    statement.execute("INSERT IGNORE INTO orders (user_id, number, total) VALUES (2, 'N0', 1)");
    out.println("warning " + statement.getWarnings().getMessage());
    out.println("deleted " + statement.executeUpdate("DELETE FROM users WHERE name = 'cy'"));
    statement.setMaxRows(10);
    show("user", statement.executeQuery("SELECT email, name, balance FROM users ORDER BY email"));
    show("order", statement.executeQuery("SELECT * FROM orders ORDER BY id"));
  }
}
