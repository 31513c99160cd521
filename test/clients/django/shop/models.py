from django.conf import settings
from django.db import models

# The second release adds columns and constraints to tables that hold rows.
LATER = settings.RELEASE > 1


class Product(models.Model):
    sku = models.SlugField(unique=True)
    price = models.DecimalField(max_digits=8, decimal_places=2)


class Profile(models.Model):
    user = models.OneToOneField('auth.User', models.CASCADE)
    balance = models.IntegerField(default=100)
    options = models.JSONField(default=dict)
    photo = models.BinaryField(null=True)


class Order(models.Model):
    user = models.ForeignKey('auth.User', models.CASCADE, related_name='orders')
    product = models.ForeignKey(Product, models.PROTECT)
    number = models.CharField(max_length=40 if LATER else 20, unique=LATER)
    quantity = models.PositiveIntegerField()
    placed = models.DateTimeField()
    if LATER:
        status = models.CharField(max_length=10, default='new', db_index=True)

    class Meta:
        ordering = ['number']
        if LATER:
            constraints = [models.CheckConstraint(check=models.Q(quantity__lt=100), name='few_enough')]
