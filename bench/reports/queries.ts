/** The same read with and without a join. */
export const latest = {
  alone: 'SELECT o.id, o.total, o.placed FROM orders o ORDER BY o.placed DESC LIMIT 20',
  joined: `SELECT o.id, o.total, o.placed, s.name FROM orders o JOIN customers s ON s.id = o.seller_id
    ORDER BY o.placed DESC LIMIT 20`,
};

/** Each has a total order, so that answers can be compared row by row. */
export const reports = {
  'sales by month': `SELECT DATE_FORMAT(placed, '%Y-%m') AS month, COUNT(*), SUM(total), AVG(total) FROM orders
    WHERE status <> 'void' GROUP BY month ORDER BY month`,
  'best customers': `SELECT c.id, c.name, SUM(o.total) AS spent FROM customers c JOIN orders o ON o.customer_id = c.id
    GROUP BY c.id ORDER BY spent DESC, c.id LIMIT 20`,
  'sales by region and segment': `SELECT n.region, c.segment, COUNT(*), SUM(o.total) FROM orders o
    JOIN customers c ON c.id = o.customer_id JOIN countries n ON n.id = c.country_id GROUP BY 1, 2 ORDER BY 1, 2`,
  'customers who never ordered': `SELECT c.segment, COUNT(*) FROM customers c
    WHERE NOT EXISTS (SELECT 1 FROM orders o WHERE o.customer_id = c.id) GROUP BY c.segment ORDER BY c.segment`,
  'margin by category': `SELECT p.category, SUM(i.quantity * (i.price - p.cost)) AS margin FROM items i
    JOIN products p ON p.id = i.product_id GROUP BY p.category ORDER BY p.category`,
  'best products': `SELECT p.id, p.name, SUM(i.quantity) AS sold FROM items i JOIN products p ON p.id = i.product_id
    GROUP BY p.id ORDER BY sold DESC, p.id LIMIT 10`,
  'one brand by country': `SELECT n.name, SUM(i.quantity * i.price) FROM items i JOIN products p ON p.id = i.product_id
    JOIN customers c ON c.id = i.customer_id JOIN countries n ON n.id = c.country_id
    WHERE p.brand = 7 GROUP BY n.name ORDER BY n.name`,
  "a quarter's categories": `SELECT p.category, COUNT(*), SUM(i.price) FROM orders o
    JOIN items i ON i.order_id = o.id AND i.customer_id = o.customer_id JOIN products p ON p.id = i.product_id
    WHERE o.placed >= '2024-07-01' AND o.placed < '2024-10-01' GROUP BY p.category ORDER BY p.category`,
  "sales by sellers' segment": `SELECT s.segment, o.status, SUM(o.total) FROM orders o JOIN customers s ON s.id = o.seller_id
    GROUP BY 1, 2 ORDER BY 1, 2`,
  'days to deliver': `SELECT s.carrier, COUNT(*), AVG(TIMESTAMPDIFF(HOUR, o.placed, s.arrived)) FROM shipments s
    JOIN orders o ON o.id = s.order_id WHERE o.status = 'done' GROUP BY s.carrier ORDER BY s.carrier`,
  'stars by country': `SELECT c.country_id, COUNT(*), AVG(r.stars) FROM reviews r JOIN customers c ON c.id = r.customer_id
    GROUP BY c.country_id ORDER BY c.country_id`,
  'latest large orders with their sellers': `SELECT o.id, s.name, n.name FROM orders o JOIN customers s ON s.id = o.seller_id
    JOIN countries n ON n.id = s.country_id WHERE s.segment = 'trade' AND o.total > 900 AND o.status = 'paid'
    ORDER BY o.total DESC, o.id LIMIT 50`,
  'products that never sold': `SELECT p.category, COUNT(*) FROM products p
    WHERE NOT EXISTS (SELECT 1 FROM items i WHERE i.product_id = p.id AND i.price > 199) GROUP BY 1 ORDER BY 1`,
  "orders above their customer's mean": `SELECT o.status, COUNT(*) FROM orders o WHERE o.placed >= '2024-10-01'
    AND o.total > (SELECT AVG(x.total) FROM orders x WHERE x.customer_id = o.customer_id) GROUP BY 1 ORDER BY 1`,
  'products that sell below cost': `SELECT p.category, COUNT(*) FROM products p
    WHERE p.cost > (SELECT AVG(i.price) FROM items i WHERE i.product_id = p.id) GROUP BY 1 ORDER BY 1`,
  'small lots of a brand': `SELECT COUNT(*), SUM(i.price) FROM items i JOIN products p ON p.id = i.product_id
    WHERE p.brand = 3 AND i.quantity < (SELECT 0.5 * AVG(x.quantity) FROM items x WHERE x.product_id = p.id)`,
  'orders above the mean': `SELECT status, COUNT(*) FROM orders WHERE total > (SELECT AVG(total) FROM orders)
    GROUP BY status ORDER BY status`,
  'sales of well reviewed products': `SELECT COUNT(*), SUM(quantity) FROM items
    WHERE product_id IN (SELECT product_id FROM reviews GROUP BY product_id HAVING AVG(stars) > 3.4)`,
  "each customer's last order": `SELECT status, COUNT(*), SUM(total) FROM (SELECT status, total,
    ROW_NUMBER() OVER (PARTITION BY customer_id ORDER BY placed DESC, id) AS nth FROM orders) AS ranked
    WHERE nth = 1 GROUP BY status ORDER BY status`,
  'days between orders': `WITH gaps AS (SELECT customer_id, DATEDIFF(placed, LAG(placed) OVER
    (PARTITION BY customer_id ORDER BY placed, id)) AS days FROM orders)
    SELECT c.segment, AVG(g.days) FROM gaps g JOIN customers c ON c.id = g.customer_id GROUP BY 1 ORDER BY 1`,
  'best three of each category': `SELECT * FROM (SELECT p.category, p.id, SUM(i.price) AS sales,
    RANK() OVER (PARTITION BY p.category ORDER BY SUM(i.price) DESC) AS place FROM items i
    JOIN products p ON p.id = i.product_id GROUP BY p.category, p.id) AS ranked WHERE place <= 3 ORDER BY 1, 4, 2`,
  'running total by day': `SELECT day, SUM(sales) OVER (ORDER BY day) FROM
    (SELECT DATE(placed) AS day, SUM(total) AS sales FROM orders GROUP BY day) AS days ORDER BY day`,
  'orders per customer': `SELECT made, COUNT(*) FROM (SELECT customer_id, COUNT(*) AS made, SUM(total) AS spent FROM orders
    GROUP BY customer_id) AS counted WHERE spent > 500 GROUP BY made ORDER BY made`,
  'buyers by year': `SELECT YEAR(placed) AS year, COUNT(DISTINCT customer_id) FROM orders GROUP BY year ORDER BY year`,
  'sellers by status': `SELECT status, COUNT(DISTINCT seller_id) FROM orders GROUP BY status ORDER BY status`,
};
