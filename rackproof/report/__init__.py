"""Allure results, and the reports generated from them."""
