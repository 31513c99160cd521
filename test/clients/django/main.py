"""One release of a small shop: `main.py 1`, then `main.py 2`, in a folder that takes the migrations."""
import os
import sys
from datetime import datetime, timezone

import django
from django.conf import settings
from django.core.management import call_command

os.makedirs('shop_migrations', exist_ok=True)
open('shop_migrations/__init__.py', 'w').close()
sys.path.append(os.getcwd())
settings.configure(
    RELEASE=int(sys.argv[1]),
    SECRET_KEY='for the tests',
    USE_TZ=True,
    TIME_ZONE='UTC',
    DEFAULT_AUTO_FIELD='django.db.models.BigAutoField',
    PASSWORD_HASHERS=['django.contrib.auth.hashers.MD5PasswordHasher'],
    INSTALLED_APPS=[f'django.contrib.{app}' for app in ['contenttypes', 'auth', 'sessions', 'admin']] + ['shop'],
    MIGRATION_MODULES={'shop': 'shop_migrations'},
    DATABASES={'default': {
        'ENGINE': 'django.db.backends.mysql', 'NAME': 'shop', 'HOST': '127.0.0.1', 'PORT': os.environ['DB_PORT'],
        'USER': 'root', 'PASSWORD': os.environ['DB_PASSWORD'], 'OPTIONS': {'charset': 'utf8mb4'},
    }},
)
django.setup()

from django.contrib.auth import authenticate
from django.contrib.auth.models import Group, Permission, User
from django.contrib.sessions.backends.db import SessionStore
from django.db import DatabaseError, connection, transaction
from django.db.models import Avg, Count, Exists, F, OuterRef, Subquery, Sum, Window
from django.db.models.functions import Rank, TruncMonth
from shop.models import Order, Product, Profile


def show_failure(label, work):
    try:
        with transaction.atomic():
            work()
    except DatabaseError as error:
        return print(label, type(error).__name__, error)
    raise AssertionError(f'{label} did not fail')


def fill():
    staff = Group.objects.create(name='staff')
    staff.permissions.set(Permission.objects.filter(codename__endswith='_order'))
    products = [Product.objects.create(sku=sku, price=price) for sku, price in [('tea', '2.50'), ('pot', '19.99')]]
    for i, name in enumerate(['ann', 'bob', 'cy', 'dee', 'émile', 'flo']):
        user = User.objects.create_user(name, f'{name}@example.com', 'secret')
        Profile.objects.create(user=user, options={'rank': i, 'mood': '🙂'}, photo=bytes([0, 255, i, 39]))
        if i % 2:
            user.groups.add(staff)
        print('user', user.id)
    Order.objects.bulk_create(
        Order(user_id=i % 5 + 1, product=products[i % 2], number=f'N{i:02}', quantity=i + 1,
              placed=datetime(2024, i % 3 + 1, i + 1, tzinfo=timezone.utc))
        for i in range(15))


def introspect():
    call_command('inspectdb')
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names():
            print(table, sorted(connection.introspection.get_constraints(cursor, table).items()))


def read():
    print('login', authenticate(username='bob', password='secret').has_perm('shop.add_order'))
    for user in User.objects.select_related('profile').prefetch_related('orders__product', 'groups').order_by('username')[1:5]:
        print(user, user.profile.options, user.profile.photo, list(user.groups.all()),
              [(order.id, order.product.sku, order.status) for order in user.orders.all()])
    latest = Order.objects.filter(user=OuterRef('pk')).order_by('-placed')
    users = User.objects.annotate(spent=Sum(F('orders__quantity') * F('orders__product__price')), last=Subquery(latest.values('number')[:1]))
    print('spent', list(users.order_by('-spent').values_list('username', 'spent', 'last')))
    print('no orders', list(User.objects.filter(~Exists(latest))))
    print('months', list(Order.objects.values(month=TruncMonth('placed')).annotate(Count('id'), Avg('quantity')).order_by('month')))
    print('ranks', list(Order.objects.annotate(rank=Window(Rank(), partition_by='product', order_by=F('quantity').desc())).values_list('rank', flat=True)))
    print('json', Profile.objects.filter(options__rank__gte=2, user__groups__name='staff').distinct().count())


def pay(payer, payee):
    print('locked', len(Profile.objects.select_for_update().filter(user__in=[payer, payee])))
    Profile.objects.filter(user=payer).update(balance=F('balance') - 10)
    Profile.objects.filter(user=payee).update(balance=F('balance') + 10)


def write():
    for name in ['bob', 'gus']:
        print('upsert', User.objects.update_or_create(username=name, defaults={'first_name': name.title()}))
    now = datetime(2024, 6, 1, tzinfo=timezone.utc)
    Order.objects.bulk_create([Order(user_id=6, product_id=1, number=n, quantity=1, placed=now) for n in ['N00', 'N99']], ignore_conflicts=True)
    with transaction.atomic():
        pay(1, 2)
        show_failure('savepoint', lambda: (pay(3, 4), User.objects.create(username='ANN')))
    show_failure('check', lambda: (pay(5, 6), Order.objects.update(quantity=F('quantity') * 7)))
    show_failure('no such user', lambda: Profile.objects.create(user_id=999))
    orders = list(Order.objects.all()[:4])
    for order in orders:
        order.quantity += 1
    Order.objects.bulk_update(orders, ['quantity'])
    orders[0].user_id = 2
    orders[0].save()
    print('updated', Order.objects.filter(user__groups__name='staff').update(status='paid'))
    print('deleted', User.objects.get(username='dee').delete()[0])
    session = SessionStore()
    session['basket'] = [1, 2]
    session.create()
    session.cycle_key()
    print('session', SessionStore(session.session_key).load())
    print(list(Profile.objects.order_by('user').values_list('user', 'balance')))
    print(list(Order.objects.values_list('number', 'user', 'quantity', 'status', 'placed')))


call_command('makemigrations', 'shop', name='release', verbosity=0)
call_command('migrate')
if settings.RELEASE == 1:
    fill()
else:
    introspect()
    read()
    write()
    call_command('flush', interactive=False)
    print('after a flush', Order.objects.count(), User.objects.create(username='new').id)
    call_command('migrate', 'shop', 'zero')
    print('done')
